"""The prediction for a concave penalty, and the conditions under which it is claimed.

It is a conjecture from the replica method, which assumes that one local minimum matters. That is
consistent only where the proxy problem is convex and the fit is stable.
"""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from fastsim.penalties import ConcavePenalty
from fastsim.study import Cell
from fastsim.theory.budget import Budget
from fastsim.theory.exact_side import MOST_CONCAVITY, SeparableSide
from fastsim.theory.finite_size import Shaking
from fastsim.theory.fixed_point import (
    LEAST_ERROR,
    Equations,
    Outcome,
    PenaltySide,
    Search,
    State,
    step_at,
)
from fastsim.theory.realisations import realisations
from fastsim.theory.roots import NoFixedPoint, Root
from fastsim.theory.taper import taper_of

CORRELATED = "a concave penalty is predicted only for independent columns"
_NOT_CONVEX = "the penalty bends more than the loss, so the fit may have competing local minima"
_UNSTABLE = "small changes to the data upset the fit, so it may have competing local minima"
_NONE_NEAR = "no fixed point lies near the lasso's, so the fit may have competing local minima"
_NEAR_A_JUMP = (
    "the concave fit varies so much between designs of this size that its mean error may lie well "
    "above the large-n limit"
)

_TOLERANCE, _ROUGH = 1e-6, 1e-3
_LEAST_STRIDE, _MOST_STRIDES, _FARTHEST = 0.1, 300, 1e3
# A loss with a corner, such as the absolute loss, is at 1 even with a lasso.
_MOST_INSTABILITY = 0.95
# Realisations of the noise that fail a condition may carry this share of the error.
_DOUBTFUL_SHARE = 0.02
_MOST_BIAS = 0.1


class _Node(NamedTuple):
    """The fixed point for one realisation of the noise, and the condition that it fails, if any."""

    outcome: Outcome
    doubt: str
    excess_bias: float = 0.0


def concave_outcome(cell: Cell, equations: Equations, lasso: State, budget: Budget) -> Outcome:
    """The mean outcome of the fit that starts from the lasso, whose fixed point is given.

    Raises `NoFixedPoint`, with the reason, where it cannot be claimed.
    """
    assert isinstance(cell.penalty, ConcavePenalty)
    columns = cell.covariance.diagonal, cell.delta
    side = SeparableSide(*columns, taper_of(cell.penalty, cell.lam), budget)
    search = Search(SeparableSide(*columns, budget=budget))
    rule, nodes = realisations(cell, equations, lasso, budget), []
    for realised, _ in rule:
        lasso = search.solve(realised, lasso, _ROUGH)[0]
        nodes.append(_node(realised, side, lasso))
    weights = np.array([weight for _, weight in rule])
    errors = weights * [node.outcome.prediction_error for node in nodes]
    doubtful = errors * [bool(node.doubt) for node in nodes]
    if doubtful.sum() > _DOUBTFUL_SHARE * errors.sum():
        raise NoFixedPoint(nodes[doubtful.argmax()].doubt)
    if weights @ [node.excess_bias for node in nodes] > 0:
        raise NoFixedPoint(_NEAR_A_JUMP)
    return Outcome(*(weights @ np.array([node.outcome for node in nodes])).tolist())


def _node(equations: Equations, side: SeparableSide, lasso: State) -> _Node:
    def solve(other: PenaltySide) -> tuple[State, Outcome]:
        return _settle(equations, other, lasso, _ROUGH)

    state, outcome = _settle(equations, side, lasso, _TOLERANCE)
    proxy = equations.proxy(state)[0]
    if side.concavity(proxy) >= MOST_CONCAVITY:
        return _Node(outcome, _NOT_CONVEX)
    # (1/n)·Σⱼ E ηⱼ′² · E ψ′²/v² is the factor by which a small change in the fit feeds back.
    unevenness = equations.loss_side.scores(*state, equations.imbalance).unevenness
    if unevenness * side.sensitivity(proxy) / equations.n >= _MOST_INSTABILITY:
        return _Node(outcome, _UNSTABLE)
    shaking = Shaking(equations, side, state, solve)
    try:
        bias = shaking.by_curvature() + shaking.by_error()
    except NoFixedPoint:
        return _Node(outcome, _NEAR_A_JUMP)
    return _Node(outcome, "", bias - shaking.allowed(_MOST_BIAS))


def _settle(
    equations: Equations, side: PenaltySide, start: State, tolerance: float
) -> tuple[State, Outcome]:
    """Of several fixed points, the first that the spread meets as it follows the error."""
    spread, step, stride = start.spread, Root(math.log(start.step)), 0.0
    with contextlib.suppress(NoFixedPoint):
        for _ in range(_MOST_STRIDES):
            step = step_at(equations, side, spread, step, 1e-2)
            state = State(spread, math.exp(step.position))
            error = side(equations.proxy(state)[0]).prediction_error + LEAST_ERROR
            gap = math.log(error) / 2 - math.log(spread)
            if gap * stride < 0 or abs(gap) < _ROUGH:
                return Search(side).solve(equations, state, tolerance)
            # The error rises with the spread, so a stride as long as the gap passes no fixed point.
            stride = math.copysign(max(abs(gap), _LEAST_STRIDE), gap)
            spread *= math.exp(stride)
            if spread > _FARTHEST * start.spread:
                break
    raise NoFixedPoint(_NONE_NEAR)
