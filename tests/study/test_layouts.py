"""Printed and published covariance files are read rightly, or refused with their real cause."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from fastsim import InputError
from fastsim.study.matrices import read_covariance

MATRIX = np.array([[2.0, 0.5, -0.25], [0.5, 1.0, 0.0], [-0.25, 0.0, 3.0]])
PLAIN = "2 0.5 -0.25\n0.5 1 0\n-0.25 0 3\n"
WIDE = pd.DataFrame(np.eye(12) + 0.25)
NAMED = WIDE.rename(index="column {}".format, columns="column {}".format)
R_BLOCKS = """\
      [,1] [,2]
[1,]  2.00  0.5
[2,]  0.50  1.0
[3,] -0.25  0.0
      [,3]
[1,] -0.25
[2,]  0.00
[3,]  3.00
"""
LABELS = [
    ["price", "floor area", "yearly energy use"],
    ["PC 1", "PC 2", "PC 3"],
    ["lag 12", "price", "age 18 to 24"],
    ["10 year yield", "PM 2.5", "S&P 500"],
    ["# of rooms", "% urban", "price, net"],
]


@pytest.fixture
def read(tmp_path):
    def read_contents(contents, name="sigma.txt"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_covariance(path)

    return read_contents


@pytest.mark.parametrize("name", ["a.dat", "a.COVMAT", "a.ld", "a.mat", "sigma", "a.v1.2"])
def test_text_is_read_under_any_name(read, name):
    np.testing.assert_array_equal(read(PLAIN, name), MATRIX)


@pytest.mark.parametrize(
    "contents",
    [gzip.compress(PLAIN.encode()), MATRIX.tobytes(), b"PK\3\4\0\0", PLAIN.encode("utf-16-le")],
    ids=["gzip", "raw numbers", "zip", "utf-16"],
)
def test_a_file_that_is_not_text_is_called_so(read, contents):
    with pytest.raises(InputError, match=r"binary or compressed.*not UTF-8"):
        read(contents, "sigma.xlsx")


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("write", ["to_string", "to_csv"])
@pytest.mark.parametrize("header", [True, False])
def test_labels_may_hold_spaces_and_numbers(read, labels, write, header):
    text = getattr(pd.DataFrame(MATRIX, labels, labels), write)(header=header)
    np.testing.assert_array_equal(read(text), MATRIX)


def test_printed_eigenvalues_may_have_labels_with_spaces(read):
    text = repr(pd.Series([2, 1.5, 3], ["price", "floor area", "% of land"]))
    np.testing.assert_array_equal(read(text), [2, 1.5, 3])


@pytest.mark.parametrize(
    "text",
    [
        "3 3\n" + PLAIN,
        "# omega_b n_s H0\n" + PLAIN,
        "#size 3 3\n%seed 1 2\n" + PLAIN + "# 1 2 3\n",
        "# 1,2,3,4,5\n" * 200 + PLAIN,
        PLAIN.replace("\n", " # row 1\n"),
        PLAIN.replace(" 0", "\t0"),
        PLAIN.replace("0.25", "2.5D-01"),
    ],
)
def test_comments_mixed_blanks_and_fortran_numbers(read, text):
    np.testing.assert_array_equal(read(text), MATRIX)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (R_BLOCKS, "blocks of columns"),
        (WIDE.to_string(line_width=40), "blocks of columns"),
        (NAMED.to_string(line_width=60).replace("\\", ""), "blocks of columns"),
        (WIDE.to_string(line_width=40).replace("\\", ""), "blocks of columns"),
        (WIDE.to_string(max_cols=6), "cut short"),
        (NAMED.to_string(max_rows=6), "cut short"),
        (WIDE.where(np.tri(12, dtype=bool)).to_csv(), "half a matrix"),
        (NAMED.where(np.tri(12, dtype=bool).T).to_csv(), "half a matrix"),
        (NAMED.where(np.tri(12, dtype=bool)).to_string(), "half a matrix"),
        (WIDE.stack().to_csv(), "long format"),
        (NAMED.stack().to_csv(), "long format"),
        ("a a 1\nb a 0.5\nb b 1\nc a 0.2\nc b 0.1\nc c 1\n", "long format"),
        ("".join(f"1 rs{i} 1 rs{j} 0.5\n" for i in range(6) for j in range(i)), "long format"),
        ("1.5 0 0\n0\n" * 4, "wrapped over several lines"),
        ("a;2,5\nb;1.200,5\nc;0,25\n", "thousands separators"),
        (str(MATRIX), "in brackets"),
        (json.dumps(MATRIX.tolist(), indent=1), "in brackets"),
        ("%%MatrixMarket matrix array real general\n2 2\n1\n0\n0\n1\n", "Matrix Market"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 12\n", "Git LFS"),
    ],
    ids=lambda value: value[:20],
)
def test_a_layout_that_is_not_read_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
