"""Finds the numbers in a text file, as R, pandas or a spreadsheet saves a matrix or a vector.

Titles, notes and labels are left out. What remains must later match the study's p, so a line that
is wrongly taken for a label gives an error and never a wrong covariance.
"""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fastsim.errors import InputError
from fastsim.study.layouts import SAMPLE_LENGTH, refuse_false_vector, refuse_known_layout
from fastsim.study.rows import SPOILT_NUMBER, Notation, Row, notation_of, rows_of
from fastsim.study.values import show

Array = NDArray[np.float64]


def read_numbers(path: Path) -> Array:
    """The file's block of numbers, as a two-dimensional array without row or column labels."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            sample = file.read(SAMPLE_LENGTH).split("\n")
            notation = notation_of(sample)
            file.seek(0)
            rows = _without_comments(list(rows_of(file, notation)))
    except csv.Error as error:
        raise InputError(f"this is not a text file of numbers: {error}") from None
    try:
        table = _table(rows, notation)
    except InputError:
        if notation.separator == " " and (printed := _right_aligned(rows)) is not None:
            return printed
        refuse_known_layout(sample, notation)
        raise
    if 1 in table.shape:
        refuse_false_vector(sample, notation)
    return table


def _without_comments(rows: list[Row]) -> list[Row]:
    """The rows less comments. One that the others need has a label such as "# of rooms"."""
    plain = Counter(row.span for row in rows if not row.looks_like_comment)
    marked = Counter(row.span for row in rows if row.looks_like_comment)
    widest = max(map(len, plain), default=0)

    def needed(row: Row) -> bool:
        if len(row.span) == 1:
            return widest == 1 and row.span in plain and not row.text.startswith("# ")
        return widest <= len(row.span) == plain[row.span] + marked[row.span]

    return [row for row in rows if not row.looks_like_comment or needed(row)]


def _right_aligned(rows: list[Row]) -> Array | None:
    """A printed matrix whose labels hold numbers, such as "lag 12", read from the right.

    Only its symmetry shows that the numbers which this leaves out were labels.
    """
    widths = np.array([len(row.numbers) for row in rows])
    for p in np.unique(widths[widths > 1])[::-1]:
        body = [rows[index] for index in np.flatnonzero(widths >= p)]
        if len(body) in (p, p + 1) and any(row.start for row in body[-p:]):
            table = np.array([row.numbers[-p:] for row in body[-p:]])
            if np.allclose(table, table.T, rtol=1e-3, atol=0, equal_nan=True):
                return table
    return None


def _table(rows: list[Row], notation: Notation) -> Array:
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
    if model.start < row.start <= model.span.stop and len(row.span) < len(model.span):
        return InputError(
            f"line {row.line} has {show(row.text) if row.text else 'an empty cell'} where a number "
            "should be; write every entry, with one decimal mark and no thousands separators"
        )
    if len(row.span) == len(model.span):
        return InputError(
            f"the numbers start in cell {row.start + 1} of line {row.line} but in cell "
            f"{model.start + 1} of line {model.line}; give every row one label or none, and quote "
            "a label that holds spaces or the separator"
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
