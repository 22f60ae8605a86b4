"""The one fixed point behind every prediction.

The loss side turns a spread r and a step b into a curvature v and an energy t. The penalty side
then solves a Gaussian problem with noise level √(t/n)/v and penalty λR/v. At the fixed point that
problem's prediction error is r², and its degrees of freedom are n·b·v.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from fastsim.penalties import Shrinkage
from fastsim.theory.energy import Realised
from fastsim.theory.loss_side import LossSide
from fastsim.theory.roots import Root, find_root

LEAST_SHARE = 1e-10
"""Below this many degrees of freedom per observation the step changes nothing."""
_LEAST_ERROR = 1e-160


class Proxy(NamedTuple):
    """The problem min eᵀΣe/2 − noise·ζᵀΣ^½e + l1·R₁(e + Δ) + l2·‖e + Δ‖²/2, with ζ ~ N(0, I)."""

    noise: float
    l1: float
    l2: float


class Outcome(NamedTuple):
    """Means over ζ at the proxy's minimiser e."""

    prediction_error: float
    l2_error: float
    degrees_of_freedom: float


PenaltySide = Callable[[Proxy], Outcome]


class State(NamedTuple):
    """The two unknowns, r and b."""

    spread: float
    step: float


@dataclass(frozen=True)
class Equations:
    """One cell's loss side, under the noise's own law or under one `realised` version of it."""

    loss_side: LossSide
    n: int
    shrinkage: Shrinkage
    realised: Realised | None = None

    def proxy(self, state: State) -> tuple[Proxy, float]:
        """The penalty side's problem at `state`, and the share b·v that it has to reproduce."""
        scores = self.loss_side.scores(*state)
        # Noise with a gap around zero can leave no residual where the loss curves.
        curvature = max(scores.curvature, 1e-30 / state.step)
        energy = scores.energy
        if self.realised:
            # Replications differ in a few large draws, which move the energy but not the curvature.
            usual = self.loss_side.at(self.realised.points, self.realised.usual, state.step)
            ratio = usual._replace(masses=self.realised.masses).energy / usual.energy
            energy += (ratio - 1) * min(energy, usual.energy)
        noise = math.sqrt(energy / self.n) / curvature
        l1, l2, _ = self.shrinkage
        return Proxy(noise, l1 / curvature, l2 / curvature), state.step * curvature


class Search:
    """Two nested bracketed searches: for the step at each spread, and for the spread."""

    def __init__(self, equations: Equations, penalty_side: PenaltySide, tolerance: float) -> None:
        self._equations = equations
        self._penalty_side = penalty_side
        self._tolerance = tolerance
        self._path: list[tuple[float, float]] = []

    def solve(self, start: State) -> tuple[State, Outcome]:
        """The fixed point and the outcome there; raises `NoFixedPoint` if it is not found."""
        self._step = Root(math.log(start.step))
        root = find_root(self._spread_gap, Root(math.log(start.spread)), self._tolerance)
        return State(math.exp(root.position), math.exp(self._step.position)), self._outcome

    def _spread_gap(self, log_spread: float) -> float:
        spread = math.exp(log_spread)
        self._step = find_root(
            lambda log_step: self._step_gap(State(spread, math.exp(log_step))),
            Root(self._likely_log_step(log_spread), self._step.slope),
            self._tolerance / 2,
        )
        self._path.append((log_spread, self._step.position))
        return math.log(self._outcome.prediction_error + _LEAST_ERROR) / 2 - log_spread

    def _step_gap(self, state: State) -> float:
        proxy, share = self._equations.proxy(state)
        self._outcome = self._penalty_side(proxy)
        fitted = max(self._outcome.degrees_of_freedom / self._equations.n, LEAST_SHARE)
        return math.log(fitted / share)

    def _likely_log_step(self, log_spread: float) -> float:
        """The last step found, moved along the line through the last two."""
        if len(self._path) < 2:
            return self._step.position
        (x0, y0), (x1, y1) = self._path[-2:]
        trend = min(max((y1 - y0) / (x1 - x0), -2), 2) if x1 != x0 else 0
        return y1 + trend * (log_spread - x1)
