"""The numbers that the paper quotes, beside the measured ones."""

import math
from collections.abc import Iterable, Iterator, Mapping

from fastsim.analysis.tables import Row
from fastsim.paper.sweep import TRANSFER_RIDGE, Sweep
from fastsim.study import Cell
from fastsim.theory.printed import variance_as_printed

COLUMNS = ("figure", "quantity", "paper", "fastsim")

# The quantity, what the paper says of it, and its measured value.
Entries = Iterator[tuple[str, str, str]]


def compare_with_paper(sweeps: Mapping[str, Sweep], cell: Cell) -> list[Row]:
    """One row per number, from the sweep of each figure and any cell of theirs."""
    sections = {
        "1": _divergence(sweeps["figure1"]),
        "2": _common_floor(sweeps["figure2"]),
        "3": _formula_errors(sweeps["figure3"]),
        "4": _trichotomy(sweeps["figure4"]),
        "all": _setting(sweeps.values(), cell),
    }
    return [
        dict(zip(COLUMNS, (figure, *entry), strict=True))
        for figure, entries in sections.items()
        for entry in entries
    ]


def _divergence(sweep: Sweep) -> Entries:
    for name, label in (("ols", "OLS"), ("ridge", "ridge")):
        scales, risks = (sweep.column(name, column)[-2:] for column in ("scale", "mean"))
        power = math.log(risks[1] / risks[0]) / math.log(scales[1] / scales[0])
        yield f"{label}: growth of the risk with the scale", "power law", f"power {power:.3f}"
    yield "transfer ridge: limiting risk", "0.001", f"{_limit(sweep, TRANSFER_RIDGE):.3g}"


def _common_floor(sweep: Sweep) -> Entries:
    for penalty in ("ridge", "lasso"):
        ratio = _limit(sweep, f"transfer_{penalty}") / sweep.floor
        yield f"transfer {penalty}: limiting risk over the floor", "1", f"{ratio:.4f}"


def _formula_errors(sweep: Sweep) -> Entries:
    for version, quoted in (("as printed", "0.03%"), ("corrected", "-")):
        median, largest = sweep.median_and_largest_error(version)
        yield f"equation (6) {version}: median error", quoted, median
        yield f"equation (6) {version}: largest error", "-", largest


def _trichotomy(sweep: Sweep) -> Entries:
    plateau, floor = _limit(sweep, "huber"), _limit(sweep, TRANSFER_RIDGE)
    yield "Huber plateau", "0.19", f"{plateau:.4g}"
    yield "transfer floor", "0.001", f"{floor:.3g}"
    yield "plateau over floor", "179", f"{plateau / floor:.0f}"


def _setting(sweeps: Iterable[Sweep], cell: Cell) -> Entries:
    printed, exact = variance_as_printed(cell.law, cell.n), cell.law.effective_variance(cell.n)
    yield "noise variance at scale 1: equation (2), and exact", f"{printed:.3f}", f"{exact:.3f}"
    rows = [row for sweep in sweeps for row in sweep.rows]
    unconverged, fits = (sum(row[key] for row in rows) for key in ("unconverged", "replications"))
    yield "unconverged fits", "-", f"{unconverged:,} of {fits:,}"


def _limit(sweep: Sweep, estimator: str) -> float:
    """The simulated risk at the largest noise."""
    return float(sweep.column(estimator, "mean")[-1])
