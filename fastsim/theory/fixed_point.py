"""The one fixed point behind every prediction.

The loss side turns a spread r and a step b into a curvature v and an energy t. The penalty side
then solves a Gaussian problem with noise level √(t/n)/v and penalty λR/v. At the fixed point that
problem's prediction error is r², and its degrees of freedom are n·b·v.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsim.penalties import Shrinkage
from fastsim.theory.energy import Realised
from fastsim.theory.loss_side import LossSide
from fastsim.theory.quadrature import Array
from fastsim.theory.roots import Root, broyden, find_nested_roots, find_root

_LEAST_SHARE = 1e-10
"""Below this many degrees of freedom per observation the step changes nothing."""
LEAST_ERROR = 1e-160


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
    """One cell's loss side, under the noise's own law or under one `realised` version of it.

    `imbalance` is what an intercept has to cancel; see `LossSide.scores`.
    """

    loss_side: LossSide
    n: int
    shrinkage: Shrinkage
    realised: Realised | None = None
    imbalance: float = 0.0

    def proxy(self, state: State) -> tuple[Proxy, float]:
        """The penalty side's problem at `state`, and the share b·v that it has to reproduce."""
        scores = self.loss_side.scores(*state, self.imbalance)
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
    """Finds fixed points on one penalty side, each helped by what the last search learnt."""

    def __init__(self, penalty_side: PenaltySide) -> None:
        self._penalty_side = penalty_side
        self._inverse = -np.eye(2)

    def solve(self, equations: Equations, start: State, tolerance: float) -> tuple[State, Outcome]:
        """The fixed point and the outcome there; raises `NoFixedPoint` if it is not found."""
        gaps = functools.partial(self._gaps, equations)
        logs = broyden(gaps, np.log(start), self._inverse, tolerance)
        if logs is None:
            self._inverse = -np.eye(2)
            logs = find_nested_roots(gaps, np.log(start), tolerance)
        return State(*np.exp(logs).tolist()), self._outcome

    def _gaps(self, equations: Equations, logs: Array) -> Array:
        """By how much the penalty side's spread and share exceed the state's, in logarithms."""
        state = State(*np.exp(logs).tolist())
        proxy, share = equations.proxy(state)
        self._outcome = self._penalty_side(proxy)
        spread = math.sqrt(self._outcome.prediction_error + LEAST_ERROR)
        return np.log([spread / state.spread, _fitted_share(equations, self._outcome) / share])


def step_at(
    equations: Equations, side: PenaltySide, spread: float, start: Root, tolerance: float
) -> Root:
    """The logarithm of the step that gives the right degrees of freedom at a given spread."""

    def gap(log_step: float) -> float:
        proxy, share = equations.proxy(State(spread, math.exp(log_step)))
        return math.log(_fitted_share(equations, side(proxy)) / share)

    return find_root(gap, start, tolerance)


def _fitted_share(equations: Equations, outcome: Outcome) -> float:
    return max(outcome.degrees_of_freedom / equations.n, _LEAST_SHARE)
