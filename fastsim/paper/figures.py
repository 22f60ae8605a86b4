"""Draws the paper's four figures."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fastsim.analysis.plots.curves import METRIC_LABELS, axis_label, draw_legend, draw_risk_curve
from fastsim.analysis.plots.style import COLOURS, GUIDE_COLOUR, new_figure, series_look
from fastsim.paper.sweep import FORMULAS, TRANSFER_RIDGE, Sweep

# An estimator keeps its place here, and so its colour and marker, in every figure.
NAMES = {
    TRANSFER_RIDGE: "transfer ridge",
    "ols": "OLS",
    "ridge": "ridge",
    "huber": "Huber + ridge",
    "transfer_lasso": "transfer lasso",
}
PRINTED_LOOK: dict[str, Any] = {"color": COLOURS[1], "linestyle": "--"}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def risk_against_scale(sweep: Sweep, title: str, corner: str = "upper left") -> Figure:
    """Figures 1, 2 and 4: each estimator's risk as the noise grows."""
    figure, (axes,) = new_figure()
    _draw_risks(axes, sweep, "scale")
    axes.set_title(title)
    draw_legend(axes, loc=corner)
    return figure


def theory_against_simulation(sweep: Sweep) -> Figure:
    """Figure 3: both versions of the ridge formula, and the error of each."""
    figure, (risks, errors) = new_figure(2, columns=1, size=(6.4, 3.0))
    _draw_risks(risks, sweep, "variance")
    printed = (sweep.column(TRANSFER_RIDGE, name) for name in ("variance", FORMULAS["as printed"]))
    risks.plot(*printed, label="equation (6) as printed", **PRINTED_LOOK)
    risks.set(title="Transfer ridge at finite noise: theory and simulation", xlabel="")
    draw_legend(risks, loc="lower right")
    _draw_formula_errors(errors, sweep)
    return figure


def _draw_risks(axes: Axes, sweep: Sweep, x: str) -> None:
    for index, name in enumerate(NAMES):
        if name in sweep.settings:
            label = _label(name, sweep.settings[name])
            draw_risk_curve(axes, sweep.rows_of(name), x, label, index)
    floor = rf"floor $q_\Sigma$ = {sweep.floor:.3g}"
    axes.axhline(sweep.floor, color="black", linestyle=":", linewidth=1, label=floor)
    axes.set(yscale="log", ylabel=METRIC_LABELS["risk"])
    axes.yaxis.set_major_formatter(_power_of_ten)
    _label_noise_axis(axes, x)


def _label_noise_axis(axes: Axes, key: str) -> None:
    axes.set(xscale="log", xlabel=axis_label(key))
    axes.xaxis.set_major_formatter(_power_of_ten)
    # Over many decades minor ticks only clutter, and they are slow to draw.
    axes.minorticks_off()


def _power_of_ten(value: float, _: float) -> str:
    """Plain text, since parsing each tick as mathematics would be a third of the drawing."""
    return "10" + str(round(math.log10(value))).translate(_SUPERSCRIPTS)


def _draw_formula_errors(axes: Axes, sweep: Sweep) -> None:
    variances, low, mean, high = (
        sweep.column(TRANSFER_RIDGE, name) for name in ("variance", "mean_low", "mean", "mean_high")
    )
    band: dict[str, Any] = {"color": GUIDE_COLOUR, "alpha": 0.25, "linewidth": 0}
    axes.fill_between(
        variances, low / mean - 1, high / mean - 1, label="simulation, 95% interval", **band
    )
    for version, look in (
        ("corrected", series_look(0)),
        ("as printed", series_look(1) | PRINTED_LOOK),
    ):
        median, largest = sweep.median_and_largest_error(version)
        label = f"{version}: median error {median}, largest {largest}"
        axes.plot(variances, sweep.formula_errors(version), label=label, **look)
    axes.set(ylabel="equation (6) / simulation − 1")
    _label_noise_axis(axes, "variance")
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    axes.set_ylim(bottom=1.5 * axes.get_ylim()[0])  # Room for the legend.
    draw_legend(axes, loc="lower right")


def _label(name: str, settings: dict[str, Any]) -> str:
    symbols = {"k": "k", "lam": r"\lambda", "lam_tilde": r"\tilde\lambda"}
    values = [
        f"${symbol}$ = {settings[key]:g}" for key, symbol in symbols.items() if key in settings
    ]
    return ", ".join([NAMES[name], *values])


FIGURES: dict[str, Callable[[Sweep], Figure]] = {
    "figure1": partial(risk_against_scale, title="Squared loss: a fixed penalty diverges"),
    "figure2": partial(
        risk_against_scale, title="Ridge and lasso reach the same floor", corner="lower right"
    ),
    "figure3": theory_against_simulation,
    "figure4": partial(risk_against_scale, title="Three regimes: divergence, plateau and floor"),
}
