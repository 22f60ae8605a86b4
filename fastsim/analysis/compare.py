"""Paired differences and ratios of two estimators."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fastsim.analysis.estimates import Estimate, quantile, sample_mean
from fastsim.analysis.samples import CellSample, identify, mean_if_defined, sentence
from fastsim.analysis.selection import estimator_cells
from fastsim.analysis.tables import Row, Table, columns_of, fit_to_page
from fastsim.analysis.verdict import UNCONVERGED
from fastsim.errors import InputError
from fastsim.store.reader import Store, StoredCell
from fastsim.study import limits


def compare_rows(store: Store, a: str, b: str, metric: str) -> list[Row]:
    """A row for each pair of a cell of `a` and a cell of `b`.

    Cells are paired on the keys that both sweep over the same values, which include all those of
    the design, signal and noise. Any other swept key is crossed.
    """
    axes_a, axes_b = store.axes(a), store.axes(b)
    matched = [key for key in axes_a if axes_a[key] == axes_b.get(key)]
    clashing = (axes_a.keys() & axes_b.keys()) - set(matched)
    return [
        _identify(first.cell, second.cell, clashing) | _statistics(first, second)
        for first, second in _pairs(store, a, b, matched, metric)
    ]


def compare_table(rows: Sequence[Row]) -> Table:
    """The columns worth reading at a glance: medians stand in where a mean has no interval."""
    names = columns_of(rows)
    keys = names[: names.index("replications")]
    differences = ["difference", "difference_low", "difference_high"]
    ratios = ["ratio", "ratio_low", "ratio_high"]
    medians = [f"median_{name}" for name in ratios]
    optional = [["predicted_ratio"], ["win_rate"], differences[1:]]
    if all(row["difference_low"] is not None for row in rows):
        medians = []
    counts = ["replications", "unconverged"]
    return fit_to_page(
        rows,
        [*keys, *counts, *differences, *ratios, *medians, "predicted_ratio", "win_rate", "note"],
        constants=["estimator", "versus", "n", "p", *counts],
        optional=optional,
    )


def _pairs(
    store: Store, a: str, b: str, matched: list[str], metric: str
) -> Iterator[tuple[CellSample, CellSample]]:
    def place(index: int) -> tuple:
        return tuple(store.cells[index].point[key] for key in matched)

    firsts, seconds = estimator_cells(store, a), estimator_cells(store, b)
    partners = defaultdict(list)
    for index in seconds:
        partners[place(index)].append(index)
    if (count := len(firsts) * len(seconds) // len(partners)) > limits.CELLS:
        raise InputError(
            f"the grids of {a} and {b} cross in {count:,} pairs of cells; "
            f"at most {limits.CELLS:,} can be compared"
        )
    for index in firsts:
        first = CellSample(store, index, metric)
        yield from ((first, CellSample(store, other, metric)) for other in partners[place(index)])


def _identify(first: StoredCell, second: StoredCell, clashing: set[str]) -> Row:
    row = {"estimator": first.estimator, "versus": second.estimator}
    for suffix, columns in (("_a", identify(first)), ("_b", second.point)):
        row |= {key + suffix * (key in clashing): value for key, value in columns.items()}
    return row


def _statistics(first: CellSample, second: CellSample) -> Row:
    a, b = first.values, second.values
    with np.errstate(all="ignore"):
        differences = a - b
        ratios = np.where(a == b, 1.0, a / b)
    # A difference has the moments that both of its terms have.
    difference = mean_if_defined(differences, min(first.moments, second.moments))
    unconverged = int((first.unconverged | second.unconverged).sum())
    return {
        "replications": len(a),
        "unconverged": unconverged,
        "mean_a": first.mean.value if first.mean else None,
        "mean_b": second.mean.value if second.mean else None,
        **(difference.estimate() if difference else Estimate()).columns("difference"),
        "mcse": difference.error if difference else None,
        **_ratio_of_means(first, second).columns("ratio"),
        **quantile(np.sort(differences), 0.5).columns("median_difference"),
        **quantile(np.sort(ratios), 0.5).columns("median_ratio"),
        "predicted_ratio": _quotient(first.theory["predicted"], second.theory["predicted"]),
        "win_rate": float((a < b).mean() + (a == b).mean() / 2) if len(a) else None,
        "note": _note(first, second, unconverged),
    }


def _quotient(a: float | None, b: float | None) -> float | None:
    return a / b if a is not None and b else None


def _ratio_of_means(first: CellSample, second: CellSample) -> Estimate:
    """mean(a)/mean(b), with the delta method's interval for its logarithm."""
    a, b = first.mean, second.mean
    if a is None or b is None or b.value == 0:
        return Estimate()
    ratio = a.value / b.value
    if a.error is None or b.error is None or ratio == 0:
        return Estimate(ratio)
    influence = sample_mean(first.values / a.value - second.values / b.value)
    _, *bounds = influence._replace(value=0.0).estimate()
    return Estimate(ratio, *(ratio * math.exp(bound) for bound in bounds if bound is not None))


def _note(first: CellSample, second: CellSample, unconverged: int) -> str | None:
    notes = [
        sentence(f"for {sample.cell.estimator}, {sample.moments.reason}")
        for sample in (first, second)
        if sample.moments.reason
    ]
    return " ".join(notes + [UNCONVERGED] * bool(unconverged)) or None
