"""The fixed point of each draw of ζ, for when a dominant eigenvalue keeps eᵀΣe from concentrating.

The degrees of freedom still concentrate, so the step b is one function of the spread r for all
draws. Each draw's spread is where its own error along that curve equals r².
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fastsim.theory.finite_size import ordinary_bias
from fastsim.theory.fixed_point import Equations, PenaltySide, Proxy, State, step_at
from fastsim.theory.quadrature import Array, Indices
from fastsim.theory.roots import NoFixedPoint, Root

ByDraw = Callable[[Proxy, Indices], Array]
"""The errors of the chosen draws, as [field, draw], starting with the first two of `Outcome`."""

_SPACING = 0.2
"""Between the curve's nodes, in log r."""
# Far below the mean's spread a draw's error adds nothing. Far above, it has no fixed point.
_LOWEST_NODE, _HIGHEST_NODE = -15, 100
_NEGLIGIBLE_BIAS = 0.003


def needs_averaging(
    equations: Equations, side: PenaltySide, state: State, deviations: Array, mean: float
) -> bool:
    """Whether the dominant directions bias the fixed point `state`, whose error is `mean`.

    `deviations` are draws of what they add to that mean. The bias is about their relative variance
    times the feedback d log(error)/d log r². Finite size gives any design a bias of up to
    4/(n − degrees of freedom), and only a larger one is worth removing.
    """
    slack = equations.n * (1 - equations.proxy(state)[1])
    ordinary = max(_NEGLIGIBLE_BIAS, ordinary_bias(slack))
    variation = np.mean((deviations / mean) ** 2) if mean > 0 else 0.0
    if variation <= ordinary:
        return False
    stretch = 1 + 2 * math.sqrt(variation)
    logs = [
        math.log(side(equations.proxy(State(spread, state.step))[0]).prediction_error + 1e-300)
        for spread in state.spread * stretch ** np.array([-0.5, 0.5, 0])
    ]
    feedback = max(abs(log - logs[-1]) for log in logs) / math.log(stretch)
    return bool(variation * feedback > ordinary)


class Curve:
    """The proxy at spreads on either side of `centre`, each with the step that suits it."""

    def __init__(
        self, equations: Equations, side: PenaltySide, centre: State, tolerance: float
    ) -> None:
        self._equations, self._side, self._tolerance = equations, side, tolerance
        self._spread, self._steps = centre.spread, {0: Root(math.log(centre.step))}
        self._proxy = functools.cache(self._find_proxy)

    def fixed_points(self, by_draw: ByDraw, count: int) -> Array:
        """The prediction error and the l2 error at each draw's fixed point, as [field, draw]."""
        every = np.arange(count)
        # Each draw keeps its values at three neighbouring nodes, moved until they hold its root.
        windows = np.stack([self._at(node, by_draw, every) for node in (0, -1, 1)])[[1, 0, 2]]
        directions = np.where(windows[1, 0] > 0, 1, -1)
        windows[:, :, directions < 0] = windows[::-1, :, directions < 0]
        middles = np.zeros(count)
        for direction, end in ((1, _HIGHEST_NODE), (-1, _LOWEST_NODE)):
            moving = every[directions == direction]
            for node in range(2 * direction, end, direction):
                moving = moving[direction * windows[2, 0, moving] > 0]
                if not moving.size:
                    break
                windows[:2, :, moving] = windows[1:, :, moving]
                windows[2][:, moving] = self._at(node, by_draw, moving)
                middles[moving] = node - direction
        if middles.max() >= _HIGHEST_NODE - 2:
            raise NoFixedPoint("the error along a dominant eigenvector has no fixed point")
        offsets = _crossings(directions * windows[:, 0])
        gaps, l2_shares = _parabola(windows, offsets)
        spreads = self._spread * np.exp(_SPACING * (middles + directions * offsets))
        errors = (spreads * (1 + gaps) / (1 - gaps)) ** 2
        return np.stack([errors, l2_shares * (errors + spreads**2)])

    def _at(self, node: int, by_draw: ByDraw, chosen: Indices) -> Array:
        """The draws' gaps and l2 errors. These forms stay bounded however the errors jump."""
        errors, l2_errors = by_draw(self._proxy(node), chosen)[:2]
        roots, spread = np.sqrt(errors), self._spread_at(node)
        return np.stack([(roots - spread) / (roots + spread), l2_errors / (errors + spread**2)])

    def _spread_at(self, node: int) -> float:
        return self._spread * math.exp(_SPACING * node)

    def _find_proxy(self, node: int) -> Proxy:
        spread, inward = self._spread_at(node), -int(np.sign(node))
        if node:
            last, slope = self._steps[node + inward]
            earlier = self._steps.get(node + 2 * inward, Root(last)).position
            start = Root(2 * last - earlier, slope)
            self._steps[node] = step_at(self._equations, self._side, spread, start, self._tolerance)
        return self._equations.proxy(State(spread, math.exp(self._steps[node].position)))[0]


def _parabola(values: Array, offsets: Array) -> Array:
    """Interpolates between the values at −1, 0 and 1, which lie along the first axis."""
    before, here, after = values
    return here + offsets * (after - before + offsets * (after - 2 * here + before)) / 2


def _crossings(values: Array) -> Array:
    """Where each parabola falls through zero between 0 and 1, or 1 if it does not."""
    offsets = np.full(values.shape[1], 0.5)
    for halvings in range(2, 14):
        offsets += np.sign(_parabola(values, offsets)) / 2**halvings
    return offsets
