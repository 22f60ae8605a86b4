"""Rows of results as a terminal table, CSV, JSON or LaTeX."""

import csv
import io
import json
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.analysis.escaping import latex_text, printable, spreadsheet_text
from fastsim.errors import InputError
from fastsim.files import replacing

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

FORMATS = ("table", "csv", "json", "latex")
PAGE_WIDTH = 120
# The characters of a footnote that fit across a printed page.
NOTE_WIDTH = 80

_GAP = "  "
_NOTE_COLUMNS = ("note", "reason")
_NUMBER_FORMATS = {
    "relative_error": "+.1%",
    "win_rate": ".1%",
    "mcse": ".2g",
    "cv_mcse": ".2g",
    "seconds_per_fit": ".2g",
}


class Column(NamedTuple):
    """One column as a reader sees it."""

    name: str
    entries: list[str]
    numeric: bool

    @property
    def width(self) -> int:
        """The characters that it takes in a terminal."""
        return max(map(len, [self.name, *self.entries]))


class Table(NamedTuple):
    """Rows laid out for reading: rounded, with long explanations moved to numbered notes."""

    columns: list[Column]
    notes: list[str]
    caption: str = ""

    @property
    def width(self) -> int:
        """The characters that its rows take in a terminal."""
        return sum(column.width + len(_GAP) for column in self.columns) - len(_GAP)


Layout = Callable[[Sequence[Row]], Table]


def columns_of(rows: Iterable[Row]) -> list[str]:
    """Every column of any row; one that early rows lack goes after its neighbour in a later row."""
    columns: list[str] = []
    for names in dict.fromkeys(tuple(row) for row in rows):
        position = 0
        for name in names:
            if name not in columns:
                columns.insert(position, name)
            position = columns.index(name) + 1
    return columns


def counts_shown(rows: Sequence[Row]) -> list[str]:
    """The columns that count fits; only a user's estimator can fail, so most tables need none."""
    return ["replications", "unconverged", *["failed"] * any(row["failed"] for row in rows)]


def numbers(rows: Sequence[Row], column: str) -> NDArray[np.float64]:
    """One column as an array, with NaN where it is empty."""
    return np.array([row.get(column) for row in rows], dtype=float)


def with_best_mean(row: Row) -> Row:
    """A summary row whose mean, error and interval are the control variate's, if it has one."""
    if row["cv_mean"] is None:
        return row
    return row | {name: row[f"cv_{name}"] for name in ("mean", "mcse", "mean_low", "mean_high")}


def display(value: Any, column: str = "") -> str:
    """One value as a table shows it; a missing one is a dash."""
    if _present(value) is None:
        return "-"
    if isinstance(value, float):
        text = format(value, _NUMBER_FORMATS.get(column, ".4g"))
        # 12350 is both shorter and plainer than 1.235e+04.
        return f"{float(text):.0f}" if "e+" in text and abs(value) < 1e6 else text
    return printable(str(value))


def tabulate(rows: Sequence[Row], names: Sequence[str] | None = None) -> Table:
    """Lay out the named columns, by default all of them."""
    columns, notes = [], dict[str, int]()
    for name in columns_of(rows) if names is None else names:
        values = [row.get(name) for row in rows]
        if name not in _NOTE_COLUMNS:
            numeric = not any(isinstance(value, str | bool) for value in values)
            columns.append(Column(name, [display(value, name) for value in values], numeric))
        elif any(values):
            columns.append(Column(name, [_cite(value, notes) for value in values], numeric=False))
    return Table(columns, [f"[{number}] {printable(note)}" for note, number in notes.items()])


def fit_to_page(
    rows: Sequence[Row],
    names: Sequence[str],
    constants: Sequence[str],
    optional: Sequence[Sequence[str]],
) -> Table:
    """Lay out the named columns in `PAGE_WIDTH` characters, as far as that can be done.

    Empty columns are left out, and any of `constants` with one value moves to the caption. Then
    the `optional` groups of columns are dropped in turn until the rest fit.
    """
    fixed = [name for name in constants if len({row[name] for row in rows}) == 1]
    caption = ", ".join(f"{name} = {display(rows[0][name])}" for name in fixed)
    filled = [name for name in names if any(row.get(name) is not None for row in rows)]
    table = tabulate(rows, [name for name in filled if name not in fixed])._replace(caption=caption)
    for group in optional:
        if table.width > PAGE_WIDTH:
            table = table._replace(columns=[c for c in table.columns if c.name not in group])
    return table


def _cite(text: str | None, notes: dict[str, int]) -> str:
    """The numbers of the sentences of `text`, each added to `notes` when first seen."""
    if not text:
        return ""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", text)
    numbers = [notes.setdefault(sentence, len(notes) + 1) for sentence in sentences]
    return f"[{','.join(map(str, numbers))}]"


def render(
    rows: Sequence[Row],
    format: str = "table",
    layout: Layout = tabulate,
) -> str:
    """`rows` as text with no final newline.

    `csv` and `json` hold every column at full precision; `table` and `latex` hold what `layout`
    picks. None, NaN and a column that a row lacks are all missing values.
    """
    match format:
        case "table":
            return _as_text(layout(rows))
        case "latex":
            return _as_latex(layout(rows))
        case "csv":
            return _as_csv(rows)
        case "json":
            return _as_json(rows)
    raise InputError(f"format = {format!r} is not known; it must be one of {', '.join(FORMATS)}")


def write_csv(rows: Sequence[Row], path: Path) -> None:
    """Save `rows` with every column."""
    with replacing(path) as file:
        file.write(f"{_as_csv(rows)}\n".encode())


def as_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """Rows as a DataFrame, in which a column of numbers stays numeric when all are missing."""
    import pandas as pd

    frame = pd.DataFrame(rows, columns=columns_of(rows))
    empty = [name for name in frame.columns if frame[name].isna().all()]
    return frame.astype({name: float for name in empty if name not in _NOTE_COLUMNS})


def _present(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


def _as_json(rows: Sequence[Row]) -> str:
    def encodable(value: Any) -> Any:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    names = columns_of(rows)
    objects = [json.dumps({name: encodable(row.get(name)) for name in names}) for row in rows]
    return "[" + ",\n ".join(objects) + "]"


def _as_csv(rows: Sequence[Row]) -> str:
    def field(value: Any) -> Any:
        return spreadsheet_text(value) if isinstance(value, str) else _present(value)

    names = columns_of(rows)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(field, names))
    writer.writerows([field(row.get(name)) for name in names] for row in rows)
    return text.getvalue().removesuffix("\n")


def _as_text(table: Table) -> str:
    def padded(column: Column) -> list[str]:
        width, pad = column.width, str.rjust if column.numeric else str.ljust
        return [pad(entry, width) for entry in (column.name, "-" * width, *column.entries)]

    body = [_GAP.join(line).rstrip() for line in zip(*map(padded, table.columns), strict=True)]
    notes = [textwrap.fill(note, PAGE_WIDTH, subsequent_indent="    ") for note in table.notes]
    parts = (textwrap.fill(table.caption, PAGE_WIDTH), "\n".join(body), "\n".join(notes))
    return "\n\n".join(filter(None, parts))


def _as_latex(table: Table) -> str:
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    header = [latex_text(column.name.replace("_", " ")) for column in table.columns]
    entries = [map(_latex_number if c.numeric else latex_text, c.entries) for c in table.columns]
    body = [" & ".join(line) + r" \\" for line in zip(*entries, strict=True)]
    texts = (table.caption, *table.notes)
    notes = [latex_text(line) for note in texts for line in textwrap.wrap(note, NOTE_WIDTH)]
    return latex_tabular(alignment, [" & ".join(header) + r" \\", r"\midrule", *body], notes)


def latex_tabular(alignment: str, body: Sequence[str], notes: Sequence[str]) -> str:
    """A tabular of these lines that takes the rules of booktabs where the document loads it."""
    rules = "".join(rf"\providecommand{{\{at}rule}}{{\hline}}" for at in ("top", "mid", "bottom"))
    head = [f"{{{rules}%", rf"\begin{{tabular}}{{{alignment or 'l'}}}", r"\toprule"]
    span = rf"\multicolumn{{{max(len(alignment), 1)}}}{{l}}"
    foot = [rf"{span}{{\footnotesize {line}}} \\" for line in notes]
    return "\n".join([*head, *body, r"\bottomrule", *foot, r"\end{tabular}}"])


def _latex_number(entry: str) -> str:
    if entry == "-":
        return "--"
    digits, _, exponent = entry.partition("e")
    if not digits[-1:].isdigit() and not digits.endswith("%"):
        return latex_text(entry)
    power = rf" \times 10^{{{int(exponent)}}}" if exponent else ""
    return "$" + digits.replace("%", r"\%") + power + "$"
