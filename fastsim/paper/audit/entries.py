"""Designs that are not Gaussian: Theorem 3.9, and the heavy-tailed entries that it leaves out."""

from collections.abc import Iterator

from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import GUIDE_COLOUR
from fastsim.analysis.tables import Row
from fastsim.losses import Huber
from fastsim.paper.audit.finding import Finding, listed, matches, means
from fastsim.paper.audit.lab import Lab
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
    for gaussian in prediction_rows(study(design(_N), noise(), _ESTIMATORS), "prediction_error"):
        for row in found[gaussian["estimator"]]:
            row["predicted"] = gaussian["predicted"]
    with lab.figure("heavy_entries") as (axes,):
        axes.axhline(1, color=GUIDE_COLOUR)
        for index, (name, curve) in enumerate(found.items()):
            curves.draw_ratio_curve(axes, curve, "entries_df", name, index)
        axes.set(
            xlabel="tail index of the entries", ylabel="simulation over the Gaussian prediction"
        )
        axes.set(title=f"Heavy-tailed covariates at n = {_N}")
    rows = [row for curve in found.values() for row in curve]
    yield Finding(
        "Section 6.2",
        f"Left open: heavy-tailed entries give the same risk too, here at n = {_N}.",
        f"With Student-t entries of {listed(_TAIL_INDICES)} degrees of freedom, simulation over "
        "the Gaussian prediction is "
        + "; ".join(f"{listed(_ratios(curve), '.2f')} for {name}" for name, curve in found.items())
        + ".",
        matches(rows, (row["predicted"] for row in rows)),
    )


def _ratios(rows: list[Row]) -> list[float]:
    return [mean / row["predicted"] for mean, row in zip(means(rows), rows, strict=True)]
