"""The features of the realised noise that do not concentrate, as short quadrature rules.

Each replication follows the fixed point for its own noise, so the mean risk is their average.
"""

import dataclasses
import math

import numpy as np

from fastsim.study import Cell
from fastsim.theory.budget import Budget
from fastsim.theory.energy import concentrates, energy_ratios, given_energy
from fastsim.theory.fixed_point import Equations, State
from fastsim.theory.quadrature import gauss_rule, panel_rule

Rule = list[tuple[Equations, float]]
"""Equations, each with its weight."""

_ENERGY_RULE_WORK = 3e-3
_IMBALANCE_NODES = 4


def realisations(cell: Cell, equations: Equations, state: State, budget: Budget) -> Rule:
    """The equations to average over, given the fixed point for the noise's own law."""
    energies = _over_energies(cell, equations, state, budget)
    return [
        (dataclasses.replace(realised, imbalance=imbalance), weight * share)
        for imbalance, share in _imbalances(cell, equations, state)
        for realised, weight in energies
    ]


def _over_energies(cell: Cell, equations: Equations, state: State, budget: Budget) -> Rule:
    """A rule over the realised energy.

    Under a ridge the error is linear in that energy wherever the loss is quadratic or Lipschitz,
    so there the mean energy gives the mean risk.
    """
    if cell.shrinkage.l1 > 0 or 1 < cell.loss.growth < 2:
        scores = equations.loss_side.realised_scores(*state)
        if not concentrates(scores, cell.n):
            budget.charge(_ENERGY_RULE_WORK)
            return [
                (
                    dataclasses.replace(equations, realised=given_energy(scores, cell.n, ratio)),
                    weight,
                )
                for ratio, weight in zip(*energy_ratios(scores, cell.n), strict=True)
            ]
    return [(equations, 1.0)]


def _imbalances(cell: Cell, equations: Equations, state: State) -> list[tuple[float, float]]:
    """A rule over the imbalance of the realised scores, which an intercept has to cancel.

    The imbalance is N(0, 1/n), and usually moves the intercept too little to matter. But where the
    noise leaves a gap it sends the intercept to an edge, at which the loss curves far more.
    """
    if not cell.intercept or cell.loss.quadratic:
        return [(0.0, 1.0)]
    deviation = 1 / math.sqrt(max(cell.n, 25))
    below, level, above = (
        dataclasses.replace(equations, imbalance=side * deviation).proxy(state)[0].noise
        for side in (-1, 0, 1)
    )
    if abs(math.log(below / level) + math.log(above / level)) <= max(0.005, 4 / cell.n):
        return [(0.0, 1.0)]
    # The two signs have a rule each, since a gap puts a corner between them.
    points, weights = (part.ravel() for part in panel_rule(np.arange(8.0), 8))
    densities = np.exp(-(points**2) / 2) / math.sqrt(2 * math.pi)
    nodes, masses = gauss_rule(points, weights * densities, _IMBALANCE_NODES)
    half = list(zip((deviation * nodes).tolist(), masses.tolist(), strict=True))
    return [(-node, mass) for node, mass in reversed(half)] + half
