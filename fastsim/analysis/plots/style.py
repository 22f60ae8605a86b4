"""The look of every figure, and saving one."""

import io
import itertools
from contextlib import AbstractContextManager
from os import PathLike
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from fastsim.analysis.plots.ticks import LegibleLayout
from fastsim.files import file_format, replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its faint yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Shapes repeat on another cycle than colours, and keep series apart in black and white.
MARKERS = ("o", "s", "^", "D", "v", "P", "<", ">")
GUIDE_COLOUR = "#666666"

_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-4, 5),
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "savefig.dpi": 200,
    # Journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "fastsim",
}


def styled() -> AbstractContextManager[None]:
    """Draw inside `with styled():`, which restores Matplotlib's settings when it ends."""
    return matplotlib.style.context(["default", _SETTINGS])


class StyledFigure(Figure):
    """A figure that keeps its look when saved later, and shows itself in a notebook."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Matplotlib's `savefig`; ticks and fonts are only settled here."""
        with styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_figure(
    panels: int = 1,
    *,
    columns: int = 3,
    size: tuple[float, float] = (6.4, 4.2),
    share: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, `columns` to a row and each of `size` inches."""
    columns = min(columns, panels)
    rows = -(-panels // columns)
    figure = StyledFigure(figsize=(size[0] * columns, size[1] * rows), layout=LegibleLayout())
    grid = figure.subplots(rows, columns, squeeze=False, sharey=share)
    axes = list(itertools.chain.from_iterable(grid))
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def series_look(index: int) -> dict[str, Any]:
    """The colour and marker of a figure's series number `index`, from 0."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a PNG, PDF or SVG file, as the suffix says."""
    format = file_format(path, ("png", "pdf", "svg"))
    with replacing(path) as file:
        figure.savefig(file, format=format)
