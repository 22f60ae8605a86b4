"""The numbers of a paper's table: an estimate for each cell and metric, and which is the best."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fastsim.analysis.estimates import standard_error
from fastsim.analysis.failures import failure_note
from fastsim.analysis.measures import measure_of
from fastsim.analysis.samples import CellSample, identify, sentence
from fastsim.analysis.selection import model_point
from fastsim.analysis.tables import Row
from fastsim.store.reader import Store

UNRANKED = "No entry is the best where means and medians would name different ones."

_SUPPORT = ["true_positives", "false_positives"]
# Enough replications to see whether an estimator ever drops a variable.
_GLANCE = 20


def default_metrics(store: Store) -> list[str]:
    """The errors that most papers give, and the counts if any estimator drops variables."""

    def selects(index: int) -> bool:
        support = sum(store.read(name, index, _GLANCE) for name in _SUPPORT)
        return bool((support < store.cells[index].description["p"]).any())

    counted = _SUPPORT[0] in store.metrics and any(map(selects, range(len(store.cells))))
    return ["prediction_error", "l2_norm", *_SUPPORT * counted]


def table_rows(store: Store, metrics: Sequence[str]) -> list[Row]:
    """For each cell in turn, a row for each metric."""
    rows = []
    for index, entries in enumerate(table_entries(store, metrics)):
        head = identify(store.cells[index])
        for entry in entries:
            # A user's parameter may have the name of a column here, such as `metric`.
            rows.append({key + "_" * (key in entry): head[key] for key in head} | entry)
    return rows


def table_entries(store: Store, metrics: Sequence[str]) -> list[list[Row]]:
    """The statistics at [cell][metric]."""
    entries, rivals = [], defaultdict(list)
    for index in range(len(store.cells)):
        sample, point = CellSample(store, index, "risk"), model_point(store, index)
        entries.append([_entry(sample.of(metric)) for metric in metrics])
        for entry in entries[-1]:
            if entry["estimate"] is not None:
                rivals[point, entry["metric"]].append(entry)
    for (_, metric), column in rivals.items():
        if sign := measure_of(metric).sign:
            _mark_best(column, sign, 2 * store.study_data["tol"])
    return entries


def _entry(sample: CellSample) -> Row:
    median, mean = sample.median, sample.mean if sample.is_precise else None
    statistic = "mean" if mean else None if median.value is None else "median"
    return {
        "metric": sample.metric,
        "statistic": statistic,
        "estimate": mean.value if mean else median.value,
        "standard_error": mean.error if mean else standard_error(median),
        "best": False,
        "median": median.value,
        "replications": len(sample.values),
        "unconverged": int(np.count_nonzero(sample.unconverged)),
        "failed": int(np.count_nonzero(sample.failed)),
        "note": f"{sentence(sample.caveat)} {failure_note(sample)}".strip() or None,
    }


def _mark_best(column: list[Row], sign: int, tolerance: float) -> None:
    """Mark the best, and any that tie with it, unless all do.

    Only like is set against like: the best mean wins if its median also beats every median shown.
    """

    def reaches(value: float, rival: float) -> bool:
        return sign * (value - rival) <= tolerance * abs(rival)

    means = [entry for entry in column if entry["statistic"] == "mean"]
    medians = [entry["estimate"] for entry in column if entry["statistic"] == "median"]
    best = sign * min(sign * entry["estimate"] for entry in means or column)
    leaders = [entry for entry in means or column if reaches(entry["estimate"], best)]
    winners = [each for each in leaders if all(reaches(each["median"], m) for m in medians)]
    for entry in winners if len(winners) < len(column) else ():
        entry["best"] = True
    for entry in () if winners else leaders:
        entry["note"] = UNRANKED
