"""Differences and ratios of two estimators, replication by replication."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fastsim.analysis.estimates import Estimate, Mean, quantile, ratio_of_means, sample_mean
from fastsim.analysis.failures import failure_note
from fastsim.analysis.measures import Kind
from fastsim.analysis.samples import CellSample, identify, sentence
from fastsim.analysis.selection import estimator_cells
from fastsim.analysis.tables import Row, Table, columns_of, counts_shown, fit_to_page
from fastsim.analysis.verdict import UNCONVERGED
from fastsim.errors import InputError
from fastsim.store.reader import Store, StoredCell
from fastsim.study import limits
from fastsim.theory.sufficiency import Shortfall, bulk_of, greatest

UNPAIRED = (
    "The two cells did not see the same X, so there is no win rate and no median of pairs. "
    "To get them, run the study into a new store without paired = false."
)


def compare_rows(store: Store, a: str, b: str, metric: str) -> list[Row]:
    """A row for each pair of a cell of `a` and a cell of `b`.

    Cells are paired on the keys that both sweep over the same values, which include all those of
    the design, signal and noise. Any other swept key is crossed.
    """
    axes_a, axes_b = store.axes(a), store.axes(b)
    matched = [key for key in axes_a if axes_a[key] == axes_b.get(key)]
    clashing = (axes_a.keys() & axes_b.keys()) - set(matched)
    rows = []
    for first, second in _pairs(store, a, b, matched, metric):
        statistics = compare_samples(first, second)
        # A user's parameter may have the name of a column here, such as `ratio`.
        taken = {*clashing, *statistics, "versus"}
        rows.append(_identify(first.cell, second.cell, taken) | statistics)
    return rows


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
    counts = counts_shown(rows)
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
        return tuple(store.cells[index].point.get(key) for key in matched)

    firsts, seconds = estimator_cells(store, a), estimator_cells(store, b)
    partners = defaultdict(list)
    for index in seconds:
        partners[place(index)].append(index)
    if (count := sum(len(partners[place(index)]) for index in firsts)) > limits.CELLS:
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


def compare_samples(first: CellSample, second: CellSample) -> Row:
    """The statistics of one row."""
    difference, shortfall = mean_difference(first, second)
    precise = difference is not None and difference.error is not None
    same_design = share_data(first, second)
    unconverged = int((first.unconverged | second.unconverged).sum())
    notes = [
        *_caveats(first, second, shortfall),
        *filter(None, map(failure_note, (first, second))),
        *[UNPAIRED] * (not same_design),
        *[UNCONVERGED] * bool(unconverged),
    ]
    of_pairs = _of_pairs(first, second)
    return {
        "replications": len(first.values),
        "unconverged": unconverged,
        "failed": int((first.failed | second.failed).sum()),
        "mean_a": first.mean.value if first.mean else None,
        "mean_b": second.mean.value if second.mean else None,
        **(difference.estimate() if difference else Estimate()).columns("difference"),
        "mcse": difference.error if difference else None,
        **_ratio_of_means(first, second, precise).columns("ratio"),
        "replications_needed": shortfall.needed if shortfall else None,
        "predicted_ratio": _quotient(first.theory["predicted"], second.theory["predicted"]),
        **(of_pairs if same_design else dict.fromkeys(of_pairs)),
        "note": " ".join(notes) or None,
    }


def share_data(first: CellSample, second: CellSample) -> bool:
    """Whether two cells at one point of the model saw the same X."""
    return first.index == second.index or all(
        sample.cell.route["shared_design"] for sample in (first, second)
    )


def median_difference(first: CellSample, second: CellSample) -> Estimate:
    """The median of a − b over the pairs, in which two failed fits tie."""
    a, b = first.ranked, second.ranked
    with np.errstate(all="ignore"):
        return quantile(np.sort(np.where(a == b, 0.0, a - b)), 0.5)


def _of_pairs(first: CellSample, second: CellSample) -> Row:
    """The statistics that depend on the two errors' joint law, and so on their sharing X."""
    difference, ratio, win_rate = Estimate(), Estimate(), None
    if first.applies and second.applies and len(first.values):
        a, b, sign = first.ranked, second.ranked, first.measure.sign
        difference = median_difference(first, second)
        if first.measure.kind is not Kind.INTERCEPT:
            with np.errstate(all="ignore"):
                ratios = np.where(a == b, 1.0, np.maximum(a, 0) / np.maximum(b, 0))
            ratio = quantile(np.sort(ratios), 0.5)
        if sign:
            win_rate = float((sign * a < sign * b).mean() + (a == b).mean() / 2)
    return {
        **difference.columns("median_difference"),
        **ratio.columns("median_ratio"),
        "win_rate": win_rate,
    }


def mean_difference(first: CellSample, second: CellSample) -> tuple[Mean | None, Shortfall | None]:
    """The mean of a − b, with a standard error if both terms have one and the sample suffices.

    Replications are independent of each other, so that error holds whatever the two cells share.
    """
    if first.mean is None or second.mean is None:
        return None, None
    grain = 0.0 if first.index == second.index else max(first.grain, second.grain)
    mean = sample_mean(first.values - second.values)._replace(grain=grain)
    if mean.error is None or not (first.moments.has_variance and second.moments.has_variance):
        return mean._replace(error=None), None
    pairs = ((first, second), (second, first))
    shortfall = greatest(_shortfall(sample, other, mean) for sample, other in pairs)
    return mean._replace(error=None) if shortfall else mean, shortfall


def _shortfall(sample: CellSample, other: CellSample, difference: Mean) -> Shortfall | None:
    """What one cell's rare events demand of the comparison.

    Pairing narrows the intervals, so an unseen part that the cell's own would hold may now matter.
    """
    proportion = _quotient(np.median(sample.pilot), np.median(other.pilot)) or 1.0
    # The differences make one interval, and the departures from proportion make the ratio's.
    spread = min(bulk_of(sample.pilot - factor * other.pilot).spread for factor in (1, proportion))
    return sample.shortfall_of(difference, sample.bulk._replace(spread=spread))


def _quotient(a: float | None, b: float | None) -> float | None:
    return a / b if a is not None and b else None


def _ratio_of_means(first: CellSample, second: CellSample, with_interval: bool) -> Estimate:
    a, b = first.mean, second.mean
    if a is None or b is None or b.value == 0 or first.measure.kind is Kind.INTERCEPT:
        return Estimate()
    # The jackknife sees no error in counts that never varied, though they could have.
    if with_interval and a.value and not (first.grain and 0 in (a.error, b.error)):
        return ratio_of_means(first.values, second.values)
    return Estimate(a.value / b.value)


def _caveats(first: CellSample, second: CellSample, shortfall: Shortfall | None) -> list[str]:
    if shortfall:
        return [sentence(shortfall.reason)]
    return [
        sentence(f"for {sample.cell.estimator}, {sample.moments.reason}")
        for sample in (first, second)
        if sample.moments.reason
    ]
