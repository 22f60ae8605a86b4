"""Theorem 3.5: its two formulas as printed, and the corrected ones, against simulation."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from fastsim.analysis.plots.style import series_look
from fastsim.model.covariance import Diagonal
from fastsim.model.noise import Gaussian
from fastsim.paper.audit.finding import Finding, listed, matches, means
from fastsim.paper.audit.lab import Lab, draw_errors
from fastsim.paper.audit.model import design, noise, study
from fastsim.penalties import Lasso, Ridge
from fastsim.study import Estimator, Noise
from fastsim.theory.predict import predict_cell
from fastsim.theory.printed import general_as_printed, ridge_as_printed

_STRENGTHS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 35, 100]
_QUOTED = (0.1, 1, 35)


def ridge(lab: Lab) -> Iterator[Finding]:
    """Transfer ridge at the paper's size, from a weak penalty to a strong one."""
    estimator = Estimator(penalty=Ridge(), lam=_STRENGTHS, center="prior")
    sweep = study(design(2000), noise(variance=35), {"transfer ridge": estimator}, 500)
    found = lab.run("ridge_formulas", sweep)
    (rows,) = found.values()
    corrected = np.array([row["predicted"] for row in rows])
    fifth = np.array([general_as_printed(cell) for cell in sweep.plain_cells.values()])
    sixth = np.array([ridge_as_printed(cell) for cell in sweep.plain_cells.values()])
    with lab.figure("ridge_formulas") as (axes,):
        draw_errors(axes, found, "lam", r"Theorem 3.5 at $\sigma_n^2 = 35$")
        for index, (number, values) in enumerate([(6, sixth), (5, fifth)], start=1):
            colour = series_look(index)["color"]
            axes.plot(
                _STRENGTHS, values, "--", color=colour, label=f"equation ({number}) as printed"
            )

    def errors(values: np.ndarray) -> str:
        excesses = (values / means(rows) - 1)[np.isin(_STRENGTHS, _QUOTED)]
        return f"{listed(excesses, '+.2%')} at lam = {listed(_QUOTED)}"

    yield Finding(
        "Theorem 3.5",
        "Equation (6) gives the risk of ridge.",
        f"At sigma_n^2 = 35 it is off by {errors(sixth)}.",
        matches(rows, sixth),
    )
    solved = np.isfinite(fifth)
    yield Finding(
        "Theorem 3.5",
        "Equation (5) gives the risk for any penalty.",
        f"For ridge it has no solution at {np.sum(~solved)} of {len(rows)} values of lam, and "
        f"elsewhere is {listed((fifth / means(rows))[solved])} times the simulated risk.",
        matches(rows, np.where(solved, fifth, math.inf)),
    )
    yield Finding(
        "Theorem 3.5",
        "In their place: fastsim's fixed point gives the risk of ridge.",
        f"It is off by {errors(corrected)}.",
        matches(rows, corrected),
    )


def lasso(lab: Lab) -> Iterator[Finding]:
    """The lasso under AR(1), against a prediction that treats it coordinate by coordinate."""
    estimator = Estimator(penalty=Lasso(), lam=0.03)
    single = study(design(1000), Noise(Gaussian(), scale=0.5), {"lasso": estimator}, 200)
    (row,) = lab.run("lasso_formulas", single)["lasso"]
    cell = single.plain_cells[0]
    sigma = cell.covariance
    rotated = dataclasses.replace(
        cell, covariance=Diagonal(sigma.eigenvalues), delta=sigma.to_eigenbasis(cell.delta)
    )
    separated = predict_cell(rotated, single.seed).prediction_error
    yield Finding(
        "Theorem 3.5",
        "A lasso separates along the covariance's eigenvectors, as equation (5) assumes.",
        f"With the equation's other faults mended, that predicts {separated:.3g}. The simulated "
        f"error is {means([row])[0]:.3g}, and fastsim's fixed point gives {row['predicted']:.3g}.",
        matches([row], [separated]),
    )
