"""A few cells of `bench.agreement`, with each loss and each penalty at least once."""

import pytest

from bench import agreement
from fastsim import Noise, StudentT

PAIRS = [
    "squared + lasso",
    "huber + elastic_net",
    "absolute + ridge",
    "quantile + ridge",
    "logcosh + group_lasso",
    "power + ridge",
    "huber + none",
]


@pytest.mark.parametrize(
    ("names", "noise", "entries"),
    [
        (PAIRS, agreement.PAPER_NOISE, "gaussian"),
        (["huber + ridge"], Noise(StudentT(1)), "gaussian"),
        (["huber + ridge", "squared + ridge"], agreement.PAPER_NOISE, "rademacher"),
        (["huber + ridge", "squared + ridge"], agreement.PAPER_NOISE, "uniform"),
    ],
    ids=["pairs", "cauchy", "rademacher", "uniform"],
)
def test_simulation_bears_out_the_prediction_and_no_other(names, noise, entries):
    rows = agreement.measure(agreement.study_of(names, noise, 1000, 100, entries))
    # Judged as if among 30 cells, a correct prediction fails less than once in 10,000.
    assert {row["agrees"] for row in agreement.judged(rows, among=30)} == {"yes"}, rows
    wrong = [row | {"predicted": 1.25 * row["predicted"]} for row in rows]
    assert {row["agrees"] for row in agreement.judged(wrong, among=30)} == {"NO"}, rows
