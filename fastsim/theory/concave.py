"""The prediction for a concave penalty, and the conditions under which it is claimed.

It is a conjecture from the replica method, which assumes that one local minimum matters. That is
consistent only where the proxy problem is convex and the fit is stable.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.penalties import ConcavePenalty
from fastsim.study import Cell
from fastsim.theory.budget import Budget
from fastsim.theory.exact_side import SeparableSide
from fastsim.theory.fixed_point import Equations, Outcome, PenaltySide, Search, State, settle
from fastsim.theory.realisations import realisations
from fastsim.theory.roots import NoFixedPoint
from fastsim.theory.taper import taper_of

CORRELATED = "a concave penalty is predicted only for independent columns"

_TOLERANCE = 1e-6
_MOST_INSTABILITY = 0.9
# Realisations of the noise that fail a condition may carry this share of the error.
_DOUBTFUL_SHARE = 0.02
# The standard deviations by which a design is weakened and strengthened, and the most bias allowed.
_SHAKE, _MOST_BIAS = 2.0, 0.03


class _Node(NamedTuple):
    """The fixed point for one realisation of the noise."""

    outcome: Outcome
    doubt: str
    bias: float
    """How far the error's mean over finite designs may lie above the outcome's."""


def concave_outcome(cell: Cell, equations: Equations, lasso: State, budget: Budget) -> Outcome:
    """The mean outcome of the fit that starts from the lasso, whose fixed point is given.

    Raises `NoFixedPoint`, with the reason, where it cannot be claimed.
    """
    assert isinstance(cell.penalty, ConcavePenalty)
    taper = taper_of(cell.penalty, cell.lam)
    side = SeparableSide(cell.covariance.diagonal, cell.delta, taper, budget)
    first = SeparableSide(cell.covariance.diagonal, cell.delta, budget=budget)
    state = settle(equations, side, lasso, _TOLERANCE)[0]
    rule, nodes = realisations(cell, equations, state, budget), []
    for realised, _ in rule:
        lasso = Search(first).solve(realised, lasso, 1e-2)[0]
        nodes.append(_node(realised, side, lasso))
    weights = np.array([weight for _, weight in rule])
    errors = weights * [node.outcome.prediction_error for node in nodes]
    doubtful = errors * [bool(node.doubt) for node in nodes]
    if doubtful.sum() > _DOUBTFUL_SHARE * errors.sum():
        raise NoFixedPoint(nodes[doubtful.argmax()].doubt)
    if weights @ [node.bias for node in nodes] > _MOST_BIAS * errors.sum():
        raise NoFixedPoint(
            "the fit is so near a jump to a worse local minimum that designs of this size have a "
            "larger mean error than the large-n limit"
        )
    return Outcome(*(weights @ [node.outcome for node in nodes]).tolist())


def _node(equations: Equations, side: SeparableSide, lasso: State) -> _Node:
    state, outcome = settle(equations, side, lasso, _TOLERANCE)
    proxy = equations.proxy(state)[0]
    scores = equations.loss_side.scores(*state, equations.imbalance)
    unevenness = float(scores.masses @ scores.slopes**2) / max(scores.curvature**2, 1e-300)
    instability = unevenness * side.sensitivity(proxy) / equations.n
    if doubt := _doubt(side.concavity(proxy), instability):
        return _Node(outcome, doubt, 0.0)
    # The loss's curvature along a direction is a mean of ψ′·G² over the rows.
    variance = (3 * unevenness - 1) / equations.n
    shaken = (
        settle(equations, _scaled(side, math.exp(sign * _SHAKE * variance**0.5)), lasso, 1e-3)[1]
        for sign in (-1, 1)
    )
    excess = sum(each.prediction_error - outcome.prediction_error for each in shaken)
    # Any fit's error is inverse to that curvature, which is no fault of the penalty's.
    return _Node(outcome, "", excess / (2 * _SHAKE**2) - 2 * variance * outcome.prediction_error)


def _doubt(concavity: float, instability: float) -> str:
    """Which of the two conditions fails, if either does."""
    if concavity >= 1:
        return (
            "the penalty bends more sharply than the loss, so the fit may have competing local "
            "minima"
        )
    if instability >= _MOST_INSTABILITY:
        return (
            "the fit is unstable under small changes to the data, so it may have competing local "
            "minima"
        )
    return ""


def _scaled(side: PenaltySide, factor: float) -> PenaltySide:
    """The side for a design along which the loss curves `factor` times as much."""
    return lambda proxy: side(proxy._replace(noise=proxy.noise / factor**0.5, l1=proxy.l1 / factor))
