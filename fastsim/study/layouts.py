"""Names the layout of a file that holds a covariance in a form that is not read."""

import csv
import itertools
import math
import re

from fastsim.errors import InputError
from fastsim.study import limits
from fastsim.study.rows import COMMENT, Notation

Cells = list[list[str]]

# The characters that are looked at, and enough lines to pass one block of the largest matrix.
SAMPLE_LENGTH = 10**6
SAMPLE_LINES = 2 * limits.MATRIX_COLUMNS
SAVE = "save the full matrix with R's write.csv, pandas' to_csv or NumPy's savetxt"
NOT_TEXT = (
    "the file is binary or compressed (as .xlsx, .rds, .npz, .mat and .gz are), or text that is "
    "not UTF-8; save the matrix as UTF-8 text such as CSV, or as a NumPy file named .npy"
)
BLOCKS = f"the matrix was printed in blocks of columns, one under another; {SAVE}"
# Marks that other tools leave, each with what it shows.
MARKS = {
    r"\x00": NOT_TEXT,
    r"\A%%MatrixMarket": f"this is a Matrix Market file; {SAVE}",
    r"\A\s*<[!?a-zA-Z]": f"this is a web page or XML, and not a table of text; {SAVE}",
    r"(?:^|[\s,])(?:\.\.\.|…|⋮|⋯)(?:[\s,]|$)|reached .*max\.print": (
        f'the matrix was cut short when it was printed, as "..." or max.print shows; {SAVE}'
    ),
    r" \\$|^ *Columns \d+ through": BLOCKS,
    r"^ *\[1\] .*\n *\[\d+\] ": f"R printed this vector over several lines; {SAVE}",
    r"^[^#\n]{0,40}\[\s*(?:\[|-?\d+\.)": (
        f"the numbers are in brackets, as JSON or a printed array has them; {SAVE}"
    ),
}
# A list of pairs has a few labels and a value in each row.
PAIR_CELLS = range(3, 13)


def refuse_false_vector(sample: list[str], notation: Notation) -> None:
    """Raise `InputError` for the layouts that would pass for a column of labelled eigenvalues."""
    if re.match(r"version \S+git-lfs", sample[0]):
        raise InputError("this is a Git LFS pointer and not the data; run git lfs pull")
    if _lists_pairs(_numeric_rows(sample, notation)):
        raise InputError(
            "the file is in long format, with a line for each pair of columns; pivot it to a "
            "square matrix (in PLINK, use --r square)"
        )


def refuse_known_layout(sample: list[str], notation: Notation) -> None:
    """Raise `InputError` if the first lines of a file that could not be read show why."""
    text = "\n".join(line for line in sample if not line.startswith("#"))
    for mark, cause in MARKS.items():
        if re.search(mark, text, re.MULTILINE):
            raise InputError(cause)
    refuse_false_vector(sample, notation)
    rows = _numeric_rows(sample, notation)
    counts = [sum(notation.number(cell) is not None for cell in cells) for cells in rows]
    if _is_triangle(counts):
        raise InputError(f"the file holds half a matrix, one triangle; {SAVE}")
    if _repeats_labels(rows, counts):
        raise InputError(BLOCKS)
    if counts == list(map(len, rows)) and _is_wrapped(counts):
        raise InputError(f"the matrix's rows seem to be wrapped over several lines; {SAVE}")


def _numeric_rows(sample: list[str], notation: Notation) -> Cells:
    """The rows that end in a number, less the last line, which the sample may have cut."""
    whole = sample[:-1] if sum(map(len, sample)) + len(sample) > SAMPLE_LENGTH else sample
    rows = notation.cells(line for line in whole[:SAMPLE_LINES] if not COMMENT.match(line))
    try:
        return [cells for _, cells in rows if notation.number(cells[-1]) is not None]
    except csv.Error:  # The sample may end inside a quoted cell.
        return []


def _is_triangle(counts: list[int]) -> bool:
    """Whether each row has one number more than the last, or one fewer, after any header."""
    steps = [later - earlier for earlier, later in itertools.pairwise(counts)]
    return len(steps) > 1 and set(steps[len(steps) > 2 :]) in ({1}, {-1})


def _is_wrapped(counts: list[int]) -> bool:
    """Whether the numbers would just fill a square that is wider than any line."""
    side = math.isqrt(sum(counts))
    return side**2 == sum(counts) and 2 < max(counts, default=0) < side


def _lists_pairs(rows: Cells) -> bool:
    """Whether two columns draw on the same names, and together name each row once."""
    width = len(rows[-1]) if rows else 0
    rows = [cells for cells in rows if len(cells) == width]
    if width not in PAIR_CELLS or len(rows) <= width:
        return False
    columns = list(zip(*rows, strict=True))[:-1]
    names = [column for column in columns if len(set(column)) < len(rows)]
    for first, second in itertools.combinations(names, 2):
        shared = set(first) & set(second)
        alike = len(shared) >= max(min(len(set(first)), len(set(second))) - 1, 2)
        decimals = any(re.fullmatch(r"-?\d*\.\d+", name) for name in shared)
        if alike and not decimals and len(set(zip(first, second, strict=True))) == len(rows):
            return True
    return False


def _repeats_labels(rows: Cells, counts: list[int]) -> bool:
    """Whether the labels of the last three rows have come before, in the same order."""
    words = [cells[: len(cells) - count] for cells, count in zip(rows, counts, strict=True)]
    # A label may be a whole number, or end in one.
    numbered = [cells[: len(start) + 1] for cells, start in zip(rows, words, strict=True)]
    for labels in (words, [label for label in numbered if label[-1].isdigit()]):
        triples = list(zip(labels, labels[1:], labels[2:], strict=False))
        if triples and len(set(map(tuple, triples[-1]))) == 3 and triples[-1] in triples[:-1]:
            return True
    return False
