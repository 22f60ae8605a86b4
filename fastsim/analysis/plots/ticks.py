"""A layout in which no two tick labels overlap, whatever the figure's final size."""

import itertools
from collections.abc import Sequence
from typing import Any

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

# The least room between two labels along the horizontal axis, in units of their font's size.
_GAP = 0.4


class LegibleLayout(ConstrainedLayoutEngine):
    """Constrained layout that turns crowded names upright, and then hides labels that collide."""

    def __init__(self) -> None:
        super().__init__()
        self._hidden: list[Text] = []

    def execute(self, fig: Figure) -> Any:
        while self._hidden:
            self._hidden.pop().set_visible(True)
        super().execute(fig)
        every_axis = [axis for axes in fig.axes for axis in (axes.xaxis, axes.yaxis)]
        crowded = [axis for axis in every_axis if _collide(axis, _labels(axis))]
        if named := [axis for axis in crowded if _is_named(axis)]:
            for axis in named:
                axis.set_tick_params(labelrotation=90)
            super().execute(fig)
        for axis in every_axis if named else crowded:
            self._thin(axis)

    def _thin(self, axis: Axis) -> None:
        """Keep every k-th major label, and the minor ones that then fit."""
        labels, major = _labels(axis), _labels(axis, minor=False)
        step = next(k for k in itertools.count(1) if not _collide(axis, major[::k]))
        kept = major[::step]
        for label in labels:
            if step == 1 and label not in kept and not _collide(axis, [*kept, label]):
                kept.append(label)
            if label not in kept:
                label.set_visible(False)
                self._hidden.append(label)


def _is_named(axis: Axis) -> bool:
    return axis is axis.axes.xaxis and isinstance(axis.get_major_locator(), FixedLocator)


def _labels(axis: Axis, minor: bool = True) -> list[Text]:
    """The labels that will be drawn."""
    low, high = sorted(axis.get_view_interval())
    slack, place = 1e-9 * min(abs(low), abs(high)), int(axis is axis.axes.yaxis)
    return [
        label
        for label in axis.get_ticklabels(which="both" if minor else "major")
        if label.get_text() and low - slack <= label.get_position()[place] <= high + slack
    ]


def _collide(axis: Axis, labels: Sequence[Text]) -> bool:
    boxes = [label.get_window_extent() for label in labels]
    if axis is axis.axes.yaxis:
        spans, gap = sorted(tuple(box.intervaly) for box in boxes), 0.0
    else:
        spans = sorted(tuple(box.intervalx) for box in boxes)
        points = float(labels[0].get_fontsize()) if labels else 0.0
        gap = _GAP * points * axis.axes.figure.dpi / 72
    return any(after[0] - before[1] < gap for before, after in itertools.pairwise(spans))
