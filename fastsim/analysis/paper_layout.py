"""A paper's table as text or LaTeX: estimators down, and model points across."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fastsim.analysis.escaping import latex_text, printable
from fastsim.analysis.measures import Measure, measure_of
from fastsim.analysis.paper_table import UNRANKED, table_entries, table_rows
from fastsim.analysis.prose import counted
from fastsim.analysis.rounding import Rounded, round_column
from fastsim.analysis.selection import Point, method_point, model_point, point_label
from fastsim.analysis.tables import PAGE_WIDTH, Row, latex_tabular, render
from fastsim.store.reader import Store

# The characters that fit across a printed page. A wider table continues underneath.
PRINTED_WIDTH = 100
# A footnote wider than the table would stretch its last column.
LEAST_NOTE_WIDTH = 40

# The index of the cell in each row and column.
Places = dict[tuple[Point, Point], int]

_GAP = 3
_BEST = "*"
_MEDIAN, _UNCONVERGED, _FAILED = "†‡§"
_FOOTNOTES = {
    _MEDIAN: "Median (its standard error): the mean or its standard error does not exist, or "
    "cannot be estimated from these replications. A median is ranked only against medians.",
    _UNCONVERGED: "Includes fits that did not converge: {}.",
    _FAILED: "Includes fits that failed, which count as the worst: {}.",
}


class Entry(NamedTuple):
    """One place in the table; `number` is None if it is empty."""

    number: Rounded | None
    marks: str
    best: bool


class Strip(NamedTuple):
    """One metric at one model point, for every estimator. The heading may have several lines."""

    measure: Measure
    heading: list[str]
    entries: list[Entry]

    @property
    def width(self) -> int:
        """The characters that it takes."""
        return max(
            map(len, [*(self.heading or [self.measure.words]), *_text_entries(self.entries)])
        )


class Sheet(NamedTuple):
    """The whole table: a panel for each metric or, at a single model point, one for them all."""

    methods: list[str]
    panels: list[list[Strip]]
    caption: str
    notes: list[str]

    @property
    def is_by_point(self) -> bool:
        """Whether the strips of a panel are model points, and not metrics."""
        return bool(self.panels[0][0].heading)

    @property
    def has_best(self) -> bool:
        """Whether any entry is marked as the best."""
        return any(each.best for panel in self.panels for strip in panel for each in strip.entries)


def paper_text(store: Store, metrics: Sequence[str], format: str) -> str:
    """The table in one of the formats of `render`."""
    layouts: dict[str, Callable[[Sheet], str]] = {"table": _as_text, "latex": _as_latex}
    if format not in layouts:
        return render(table_rows(store, metrics), format)
    return layouts[format](_sheet(store, metrics))


def _sheet(store: Store, metrics: Sequence[str]) -> Sheet:
    entries, indices = table_entries(store, metrics), range(len(store.cells))
    at = {(method_point(store, index), model_point(store, index)): index for index in indices}
    at = _folded(at)
    methods, points = (list(dict.fromkeys(places)) for places in zip(*at, strict=True))
    common = [item for item in points[0] if all(item in point for point in points)]

    def strip(position: int, point: Point) -> Strip:
        heading = [point_label([item]) for item in point if item not in common]
        rows = [entries[at[method, point]][position] for method in methods]
        return Strip(measure_of(metrics[position]), heading, _rounded(rows))

    panels = [[strip(position, point) for point in points] for position in range(len(metrics))]
    if len(points) == 1:
        panels = [[only for (only,) in panels]]
    sizes = {key: {cell.description[key] for cell in store.cells} for key in ("n", "p")}
    fixed = {key: min(values) for key, values in sizes.items() if len(values) == 1} | dict(common)
    setting = point_label(fixed.items())
    caption = f"Mean (standard error) over {counted(store.completed, 'replication')}"
    caption += f"; {setting}." if setting else "."
    return Sheet(list(map(point_label, methods)), panels, caption, _notes(store, entries))


def _folded(at: Places) -> Places:
    """A lone estimator on a grid of two keys or more has the longest of them down the side."""
    grids: dict[str, set[object]] = defaultdict(set)
    for key, value in (item for _, point in at for item in point):
        grids[key].add(value)
    swept = [key for key, values in grids.items() if len(values) > 1]
    is_lone_grid = len({method for method, _ in at}) == 1 and len(swept) > 1
    if not is_lone_grid or any(len(point) < len(grids) for _, point in at):
        return at
    down = max(swept, key=lambda key: len(grids[key]))
    folded = {
        ((*method, (down, dict(point)[down])), tuple(i for i in point if i[0] != down)): index
        for (method, point), index in at.items()
    }
    is_full = math.prod(len(set(places)) for places in zip(*folded, strict=True)) == len(at)
    return folded if is_full else at


def _rounded(rows: Sequence[Row]) -> list[Entry]:
    pairs = [(row["estimate"], row["standard_error"]) for row in rows]
    numbers = iter(round_column([pair for pair in pairs if pair[0] is not None]))
    return [
        Entry(None if row["estimate"] is None else next(numbers), _marks(row), row["best"])
        for row in rows
    ]


def _marks(row: Row) -> str:
    applies = row["statistic"] == "median", row["unconverged"] and row["statistic"], row["failed"]
    return "".join(mark for mark, needed in zip(_FOOTNOTES, applies, strict=True) if needed)


def _notes(store: Store, entries: list[list[Row]]) -> list[str]:
    def tally(column: str) -> str:
        counts = dict.fromkeys(store.header.axes, 0)
        for cell, (first, *_) in zip(store.cells, entries, strict=True):
            counts[cell.estimator] += first[column]
        return ", ".join(f"{count:,} of {name}" for name, count in counts.items() if count)

    rows = [row for own in entries for row in own]
    in_use = {mark for row in rows for mark in _marks(row)}
    counts = {_UNCONVERGED: tally("unconverged"), _FAILED: tally("failed")}
    notes = [f"{m} {text.format(counts.get(m))}" for m, text in _FOOTNOTES.items() if m in in_use]
    return notes + [UNRANKED] * any(row["note"] == UNRANKED for row in rows)


def _blocks(sheet: Sheet, page: int) -> Iterator[list[Strip]]:
    """Each panel, in as few and as even parts as fit across the page."""
    room, count = page - max(map(len, sheet.methods)), len(sheet.panels[0])
    # The panels share their columns in LaTeX.
    widths = [_GAP + max(strip.width for strip in same) for same in zip(*sheet.panels, strict=True)]
    for most in range(min(count, max(room // min(widths), 1)), 0, -1):
        size = math.ceil(count / math.ceil(count / most))
        if sum(max(widths[start::size]) for start in range(size)) <= room:
            break
    for panel in sheet.panels:
        yield from (panel[start : start + size] for start in range(0, count, size))


def _heading_rows(headings: Sequence[list[str]]) -> list[list[str]]:
    depth = max(map(len, headings))
    return [[(*lines, *[""] * depth)[level] for lines in headings] for level in range(depth)]


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _text_entries(entries: Sequence[Entry]) -> list[str]:
    """The entries, lined up on the ends of their estimates."""
    values = [entry.number.value if entry.number else "-" for entry in entries]
    width, texts = max(map(len, values)), []
    for value, (number, marks, best) in zip(values, entries, strict=True):
        error = f" ({number.error})" if number and number.error else ""
        power = f"e{number.power}" if number and number.power else ""
        texts.append(f"{value:>{width}}{error}{power}{marks}{_BEST * best}")
    return texts


def _as_text(sheet: Sheet) -> str:
    parts = []
    for block in _blocks(sheet, PAGE_WIDTH):
        headings = _heading_rows([s.heading or [s.measure.words, s.measure.symbol] for s in block])
        head = [["", *row] for row in headings if any(row)]
        columns = [sheet.methods, *(_text_entries(strip.entries) for strip in block)]
        body = [list(line) for line in zip(*columns, strict=True)]
        widths = [max(map(len, column)) for column in zip(*head, *body, strict=True)]
        lines = [*head, ["-" * width for width in widths], *body]
        title = [_capital(block[0].measure.title)] * sheet.is_by_point
        padded = (
            (" " * _GAP).join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
        )
        parts.append("\n".join([*title, *padded]))
    notes = [sheet.caption, *[f"{_BEST} The best in its column."] * sheet.has_best, *sheet.notes]
    wrapped = (textwrap.fill(printable(note), PAGE_WIDTH, subsequent_indent="  ") for note in notes)
    return "\n\n".join([*parts, "\n".join(wrapped)])


def _latex_entry(entry: Entry) -> str:
    number, text = entry.number, "--"
    if number:
        text = number.value.replace("-", "$-$") + (number.error and f" ({number.error})")
        text += rf"$\,\times 10^{{{number.power}}}$" if number.power else ""
    if entry.best:
        text = r"\textbf{" + r"\boldmath " * ("$" in text) + text + "}"
    # The marks hang outside the column, so that the digits stay in line.
    return text + (entry.marks and rf"\rlap{{{latex_text(entry.marks).replace('$$^', '{}^')}}}")


def _latex_title(measure: Measure) -> list[str]:
    return [latex_text(_capital(measure.words)), measure.tex and f"${measure.tex}$"]


def _as_latex(sheet: Sheet) -> str:
    blocks = list(_blocks(sheet, PRINTED_WIDTH))
    count, lines = 1 + max(map(len, blocks)), list[str]()

    def line(cells: Sequence[str]) -> str:
        return " & ".join([*cells, *[""] * (count - len(cells))]) + r" \\"

    for block in blocks:
        lines += [r"\midrule"] * bool(lines)
        if sheet.is_by_point:
            title = " ".join(filter(None, _latex_title(block[0].measure)))
            lines.append(rf"\multicolumn{{{count}}}{{l}}{{\emph{{{title}}}}} \\")
        headings = [[*map(latex_text, s.heading)] or _latex_title(s.measure) for s in block]
        lines += [line(["", *row]) for row in _heading_rows(headings) if any(row)]
        lines.append(r"\midrule")
        for row, method in enumerate(sheet.methods):
            lines.append(line([latex_text(method), *(_latex_entry(s.entries[row]) for s in block)]))
    notes = [sheet.caption + " The best in each column is in bold." * sheet.has_best, *sheet.notes]
    width = max(map(len, sheet.methods)) + sum(strip.width + _GAP for strip in blocks[0])
    width = max(width, LEAST_NOTE_WIDTH)
    wrapped = [latex_text(part) for note in notes for part in textwrap.wrap(note, width)]
    return latex_tabular("l" + "r" * (count - 1), lines, wrapped)
