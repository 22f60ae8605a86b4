"""Finds the numbers in a CSV file, as R, pandas or a spreadsheet saves a matrix or a vector.

Titles, notes and labels are left out. What remains must later match the study's p, so a line that
is wrongly taken for a label gives an error and never a wrong covariance.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from fastsim.errors import InputError
from fastsim.study import limits
from fastsim.study.values import show

Array = NDArray[np.float64]

# A tie goes to the earlier one: "1,5;2,5" is two numbers, and so is "1, 2".
SEPARATORS = ";\t,| "
MISSING = {"NA", "N/A", "#N/A", "NULL"}
TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "．": ".", "_": "?"})
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# A spreadsheet's error, or a cell that ends like a decimal: neither is a label.
SPOILT_NUMBER = re.compile(r"#[A-Z/0]+[!?]|(?i:n/a)|.*\d[.,]\d+")


class Notation(NamedTuple):
    """How a file separates its cells and marks its decimals."""

    separator: str
    decimal_mark: str = "."

    def cells(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number and without trailing empty cells."""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith(("# ", "##")):
                yield reader.line_num, cells

    def number(self, cell: str) -> float | None:
        """The cell's value, NaN if it says that it is missing, or None if it is text."""
        if self.decimal_mark == "," and "." in cell:
            return None
        plain = cell if cell.isascii() and "_" not in cell else cell.translate(TYPOGRAPHY)
        try:
            return float(plain.replace(self.decimal_mark, "."))
        except ValueError:
            return math.nan if cell in MISSING else None


class Row(NamedTuple):
    """The numbers that end a row; `text` is the cell before them, and `indent` the first in use."""

    line: int
    indent: int
    text: str
    start: int
    numbers: Array

    @property
    def span(self) -> range:
        """The positions of the numbers among the row's cells."""
        return range(self.start, self.start + len(self.numbers))


def read_numbers(path: Path) -> Array:
    """The file's block of numbers, as a two-dimensional array without row or column labels."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            notation = _notation(file.read(10**6).split("\n", 100)[:100])
            file.seek(0)
            rows = list(_rows(file, notation))
    except csv.Error as error:
        raise InputError(f"this is not a CSV file of numbers: {error}") from None
    above, body, below = _block(rows)
    table = np.array([row.numbers for row in body])
    if _has_row_labels(table, above[-1] if above else None, body[0].start, notation):
        table = table[:, 1:]
    if len(table) == table.shape[1] > 1 or table.shape[1] < len(body[0].span):
        above = above[:-1]  # Numbers there name the columns.
    _check_notes(above + below, body)
    if _has_column_labels(table):
        table = table[1:]
    if 1 not in table.shape and len(table) != table.shape[1]:
        raise InputError(
            f"lines {body[0].line} to {body[-1].line} hold {len(table)} rows of {table.shape[1]} "
            "numbers; a covariance is a square matrix, or one row or column of eigenvalues"
        )
    return table


def _notation(sample: list[str]) -> Notation:
    """The notation under which most of the sample's cells are numbers."""

    def numeric_cells(notation: Notation) -> list[str]:
        try:
            cells = [cell for _, row in notation.cells(sample) for cell in row]
        except csv.Error:  # The wrong separator can make a long line into one outsize cell.
            return []
        return [cell for cell in cells if notation.number(cell) is not None]

    options = [Notation(separator, mark) for separator in SEPARATORS for mark in ".,"]
    notation = max(options, key=lambda option: len(numeric_cells(option)))
    marked = [cell for cell in numeric_cells(notation) if notation.decimal_mark in cell]
    customary = notation.decimal_mark == ("," if notation.separator == ";" else ".")
    if marked and not customary and all(map(THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"{show(marked[0])} could be a decimal or have a thousands separator; save the file "
            "with commas between cells, decimal points and no thousands separators"
        )
    return notation


def _rows(file: TextIO, notation: Notation) -> Iterator[Row]:
    side = limits.MATRIX_COLUMNS + 1
    total = outsize_rows = 0
    for line, cells in notation.cells(_lines(file)):
        row = _row(line, cells, notation)
        total += len(row.numbers)
        outsize_rows += len(row.numbers) > side
        if total > side**2 or outsize_rows > 2:  # Two may be eigenvalues under their labels.
            raise InputError(f"the matrix is too large; the limit is p = {limits.MATRIX_COLUMNS:,}")
        yield row


def _lines(file: TextIO) -> Iterator[str]:
    for count, line in enumerate(iter(lambda: file.readline(limits.CSV_LINE_LENGTH), ""), 1):
        if count > limits.CSV_LINES or len(line) == limits.CSV_LINE_LENGTH:
            raise InputError(
                f"a CSV file may have {limits.CSV_LINES:,} lines of {limits.CSV_LINE_LENGTH:,} "
                "characters; save this covariance as .npy"
            )
        yield line


def _row(line: int, cells: list[str], notation: Notation) -> Row:
    values = list(map(notation.number, cells))
    start = len(values) - values[::-1].index(None) if None in values else 0
    indent = next(position for position, cell in enumerate(cells) if cell)
    return Row(line, indent, cells[start - 1] if start else "", start, np.array(values[start:]))


def _block(rows: list[Row]) -> tuple[list[Row], list[Row], list[Row]]:
    """The rows above the largest block of numbers, those in it, and those below it."""
    counts = Counter(row.span for row in rows if row.span)
    if not counts:
        raise InputError(
            "the file holds no rows of numbers; text may come before them in a row, not after"
        )
    span = max(counts, key=lambda span: (len(span) * counts[span], len(span)))
    rows = [_without_label(row, span) for row in rows]
    full = [index for index, row in enumerate(rows) if row.span == span]
    body = rows[full[0] : full[-1] + 1]
    for row in body:
        if row.span != span:
            raise _fault(row, body[0])
    return rows[: full[0]], body, rows[full[-1] + 1 :]


def _without_label(row: Row, span: range) -> Row:
    """The row less a first number that stands where the block's rows have a word."""
    if row.span != range(span.start - 1, span.stop) or row.indent != row.start or len(span) == 1:
        return row
    return row._replace(start=span.start, numbers=row.numbers[1:])


def _check_notes(notes: list[Row], body: list[Row]) -> None:
    """A title may end in a year, but other numbers outside the block mean a faulty row."""
    for row in notes:
        dated = len(row.span) == 1 and row.start == row.indent + 1 and len(body) > 1
        # At either end of a single column, nothing else tells a faulty entry from a label.
        adjoining = row.line in (body[0].line - 1, body[-1].line + 1) and len(body[0].span) == 1
        if (row.span and not dated) or (adjoining and SPOILT_NUMBER.fullmatch(row.text)):
            raise _fault(row, body[0])


def _fault(row: Row, model: Row) -> InputError:
    if model.start < row.start <= model.span.stop:
        return InputError(
            f"line {row.line} has {show(row.text) if row.text else 'an empty cell'} where a number "
            "should be; write every entry, with one decimal mark and no thousands separators"
        )
    return InputError(
        f"line {row.line} has {len(row.span)} numbers where line {model.line} has "
        f"{len(model.span)}; write every entry in its own column, with decimal commas only "
        "between semicolons"
    )


def _has_row_labels(table: Array, header: Row | None, start: int, notation: Notation) -> bool:
    """Whether the first column of numbers only names the rows."""
    height, width = table.shape
    column = table[:, 0]
    if np.any(column != np.round(column)) or len(set(column)) < height:
        return False
    spanned = header is not None and header.span.stop == start + width
    if header and spanned and header.indent == start + 1:
        return True  # R and pandas leave the corner above the labels empty.
    if width == height + 1 and header and np.array_equal(header.numbers, column):
        return True
    if width == 2 < height:
        # Without a header, lines such as "1,5" and "2,5" may be numbers with a decimal comma.
        distinct = spanned or notation.separator != "," or np.any(table != np.round(table))
        return bool(distinct) and _counts(column)
    return width == height + 1 > 2 and _counts(column)


def _has_column_labels(table: Array) -> bool:
    """Whether the first row of numbers only names the columns, as pandas does by default."""
    height, width = table.shape
    if width == 1:
        return height > 1 and table[0, 0] == 0
    return (height == width + 1 or height == 2 < width) and _counts(table[0])


def _counts(numbers: Array) -> bool:
    return numbers[0] in (0, 1) and bool(np.all(np.diff(numbers) == 1))
