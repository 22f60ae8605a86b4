"""Designs that are not Gaussian: Theorem 3.9, and the heavy tails that it leaves out."""

from collections.abc import Iterator

from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import GUIDE_COLOUR
from fastsim.analysis.tables import Row
from fastsim.losses import Huber
from fastsim.paper.audit.finding import Finding, listed, matches, means
from fastsim.paper.audit.lab import Curves, Lab
from fastsim.paper.audit.model import HUBER, design, noise, study
from fastsim.penalties import Lasso, Ridge
from fastsim.study import Estimator
from fastsim.theory.predict import prediction_rows

_N, _REPLICATIONS = 1000, 100
_ESTIMATORS = {
    "Huber + ridge": HUBER,
    "Huber + lasso": Estimator(Huber(1.5), Lasso(), lam=0.03),
    "transfer ridge": Estimator(penalty=Ridge(), lam_tilde=0.01, center="prior"),
}
_TAIL_INDICES = [2.1, 2.5, 3, 4, 8]


def light(lab: Lab) -> Iterator[Finding]:
    """Rademacher and uniform entries, against the prediction for Gaussian ones."""
    designs = design(_N, entries=["rademacher", "uniform"])
    found = lab.run("light_entries", study(designs, noise(), _ESTIMATORS, _REPLICATIONS))
    rows = [row for curve in found.values() for row in curve]
    yield Finding(
        "Theorem 3.9",
        "Sub-Gaussian entries give the same risk as Gaussian ones.",
        "With Rademacher and uniform entries, simulation over the Gaussian prediction is "
        + "; ".join(f"{listed(_ratios(curve), '.3f')} for {name}" for name, curve in found.items())
        + ".",
        matches(rows, (row["predicted"] for row in rows)),
    )


def heavy(lab: Lab) -> Iterator[Finding]:
    """Student-t entries of unit variance, against the same prediction."""
    designs = design(_N, entries="student_t", entries_df=_TAIL_INDICES)
    found = lab.run("heavy_entries", study(designs, noise(), _ESTIMATORS, _REPLICATIONS))
    yield _against_gaussian(lab, found, "entries", "Student-t entries")


def heavy_rows(lab: Lab) -> Iterator[Finding]:
    """Multivariate-t rows of the same covariance, against that prediction and against their own."""
    designs = design(_N, rows_df=_TAIL_INDICES)
    found = lab.run("heavy_rows", study(designs, noise(), _ESTIMATORS, _REPLICATIONS))
    yield _against_gaussian(lab, found, "rows", "multivariate-t rows")
    rows = [row for curve in found.values() for row in curve if row["predicted"]]
    yield Finding(
        "Section 6.2",
        "Left open: the fixed point gives the risk under such rows, once it counts their sizes.",
        f"In those {len(rows)} cells, simulation over that prediction lies between "
        f"{min(_ratios(rows)):.3f} and {max(_ratios(rows)):.3f}.",
        matches(rows, (row["predicted"] for row in rows)),
    )


def _against_gaussian(lab: Lab, found: Curves, part: str, law: str) -> Finding:
    """Draws and judges a design whose `part` has heavy tails."""
    gaussian = prediction_rows(study(design(_N), noise(), _ESTIMATORS), "prediction_error")
    levels = {row["estimator"]: {"predicted": row["predicted"]} for row in gaussian}
    found = {name: [row | levels[name] for row in curve] for name, curve in found.items()}
    with lab.figure(f"heavy_{part}") as (axes,):
        axes.axhline(1, color=GUIDE_COLOUR)
        for index, (name, curve) in enumerate(found.items()):
            curves.draw_ratio_curve(axes, curve, f"{part}_df", name, index)
        axes.set(xlabel=f"tail index of the {part}", title=f"Heavy-tailed {part} at n = {_N}")
        axes.set(ylabel="simulation over the Gaussian prediction")
    rows = [row for curve in found.values() for row in curve]
    return Finding(
        "Section 6.2",
        f"Left open: heavy-tailed {part} give the Gaussian risk too, here at n = {_N}.",
        f"With {law} of {listed(_TAIL_INDICES)} degrees of freedom, simulation over "
        "the Gaussian prediction is "
        + "; ".join(f"{listed(_ratios(curve), '.2f')} for {name}" for name, curve in found.items())
        + ".",
        matches(rows, (row["predicted"] for row in rows)),
    )


def _ratios(rows: list[Row]) -> list[float]:
    return [mean / row["predicted"] for mean, row in zip(means(rows), rows, strict=True)]
