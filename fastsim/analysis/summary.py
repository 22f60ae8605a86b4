"""One row for each cell: its statistics beside its prediction."""

from collections.abc import Iterable, Sequence

from fastsim.analysis.edges import edge_notes
from fastsim.analysis.estimates import Estimate, Mean, quantile
from fastsim.analysis.failures import failure_note
from fastsim.analysis.samples import CellSample, identify, sentence
from fastsim.analysis.tables import Row, Table, columns_of, counts_shown, fit_to_page
from fastsim.analysis.verdict import judge
from fastsim.store.reader import Store

QUANTILES = {"median": 0.5, "q05": 0.05, "q25": 0.25, "q75": 0.75, "q95": 0.95}


def summary_rows(store: Store, metric: str, indices: Iterable[int]) -> list[Row]:
    """The rows of these cells, with one cell's replications in memory at a time."""
    return [_row(CellSample(store, index, metric)) for index in indices]


def summary_table(rows: Sequence[Row]) -> Table:
    """The columns worth reading at a glance. Quantiles lead if a standard error is missing."""
    names = columns_of(rows)
    keys = names[: names.index("replications")]
    means = ["mean", "mcse", "cv_mean", "cv_mcse"]
    ending = ["predicted", "relative_error", "verdict", "seconds_per_fit", "note"]
    optional: list[list[str]] = [["cv_mean", "cv_mcse"], ["q25", "q75"], ["relative_error"]]
    if any(
        row["mcse"] is None and row["median"] is not None and row["replications"] > 1
        for row in rows
    ):
        statistics = ["median", "q25", "q75", *means]
    else:
        statistics = [*means, "median"]
    if "solver" not in keys:
        optional.insert(0, ["seconds_per_fit"])
    return fit_to_page(
        rows,
        [*keys, *counts_shown(rows), *statistics, *ending],
        constants=["n", "p", *counts_shown(rows)],
        optional=optional,
    )


def _row(sample: CellSample) -> Row:
    count = len(sample.values)
    theory = sample.theory
    mean, predicted = sample.mean, theory["predicted"]
    # Before the sorted copy exists, so that it and the control variate's work never coexist.
    means = _mean_columns(mean, "") | _mean_columns(sample.controlled_mean, "cv_")
    quantiles: Row = {}
    for name, probability in QUANTILES.items():
        quantiles |= quantile(sample.ordered, probability).columns(name)
    verdict = judge(sample, len(sample.store.cells))
    return {
        **identify(sample.cell),
        "replications": count,
        "unconverged": int(sample.unconverged.sum()),
        "failed": int(sample.failed.sum()),
        **means,
        "replications_needed": sample.shortfall.needed if sample.shortfall else None,
        **quantiles,
        **theory,
        "relative_error": mean.value / predicted - 1 if mean and predicted else None,
        "verdict": verdict.word,
        "seconds_per_fit": float(sample.store.seconds[sample.index]) / count if count else None,
        "note": " ".join(filter(None, [*_caveats(sample), verdict.why])) or None,
    }


def _caveats(sample: CellSample) -> list[str]:
    control = sample.control_shortfall
    return [
        sentence(sample.caveat),
        sentence(f"for cv_mean, {control.reason}") if control else "",
        failure_note(sample),
        *edge_notes(sample.store, sample.index),
    ]


def _mean_columns(mean: Mean | None, prefix: str) -> Row:
    estimate = mean.estimate() if mean else Estimate()
    head = {f"{prefix}mean": estimate.value, f"{prefix}mcse": mean.error if mean else None}
    return head | estimate.columns(f"{prefix}mean")
