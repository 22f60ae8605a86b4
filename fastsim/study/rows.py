"""Splits the lines of a text file into cells, and finds the numbers that end each row."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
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
UNSPLIT = re.compile(r"[;\t|]\s*[-+−]?\d[\d.\s]*$")
FORTRAN = re.compile(r"[-+]?\d*\.\d+[dD][-+]?\d+")
COMMENT = re.compile(r"\s*(?:%|#(?![A-Z/0]+[!?]|N/A))")
END_COMMENT = re.compile(r"(?<=\d)\s+#\s.*")


class Notation(NamedTuple):
    """How a file separates its cells and marks its decimals."""

    separator: str
    decimal_mark: str = "."

    def cells(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number and without trailing empty cells."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").replace("\xa0", " ") for line in lines)
        lines = (END_COMMENT.sub("", line) if "#" in line else line for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells

    def number(self, cell: str) -> float | None:
        """The cell's value, NaN if it says that it is missing, or None if it is text."""
        if self.decimal_mark == "," and "." in cell:
            return None
        plain = cell if cell.isascii() and "_" not in cell else cell.translate(TYPOGRAPHY)
        try:
            return float(plain.replace(self.decimal_mark, "."))
        except ValueError:
            if FORTRAN.fullmatch(plain):
                return float(plain.lower().replace("d", "e"))
            return math.nan if cell in MISSING else None


class Row(NamedTuple):
    """The numbers that end a row; `text` is the cell before them, and `indent` the first in use.

    A row that `looks_like_comment` may yet be one whose label begins with # or %.
    """

    line: int
    indent: int
    text: str
    start: int
    numbers: Array
    looks_like_comment: bool

    @property
    def span(self) -> range:
        """The positions of the numbers among the row's cells."""
        return range(self.start, self.start + len(self.numbers))


def notation_of(sample: list[str]) -> Notation:
    """The notation under which most of the sample's cells are numbers."""
    sample = ([line for line in sample if line.strip() and not COMMENT.match(line)] or sample)[:100]

    def numeric_cells(notation: Notation) -> list[str]:
        try:
            rows = [row for _, row in notation.cells(sample)]
        except csv.Error:  # The wrong separator can make a long line into one outsize cell.
            return []
        # Split at its comma, "a;2,5" would pass for a label and the number 5.
        cells = [cell for row in rows if not UNSPLIT.search(row[0]) for cell in row]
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


def rows_of(file: TextIO, notation: Notation) -> Iterator[Row]:
    """Each row that is not empty, until the file passes a limit."""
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
                f"a text file may have {limits.CSV_LINES:,} lines of {limits.CSV_LINE_LENGTH:,} "
                "characters; save this covariance as .npy"
            )
        yield line


def _row(line: int, cells: list[str], notation: Notation) -> Row:
    values = list(map(notation.number, cells))
    start = len(values) - values[::-1].index(None) if None in values else 0
    indent = next(position for position, cell in enumerate(cells) if cell)
    text, numbers = cells[start - 1] if start else "", np.array(values[start:])
    worded = notation.separator == " " and values[0] is None
    if worded and not any(map(SPOILT_NUMBER.fullmatch, cells[:start])):
        start = 1  # The words of a printed label are one cell.
    return Row(line, indent, text, start, numbers, bool(COMMENT.match(cells[0])))
