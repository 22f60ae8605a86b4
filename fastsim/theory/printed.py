"""The paper's formulas as printed, kept only for comparison with the corrected ones."""

import math

from fastsim.errors import InputError
from fastsim.losses import Squared
from fastsim.model.noise import NoiseLaw
from fastsim.study import Cell
from fastsim.theory.exact_side import RidgeSide
from fastsim.theory.fixed_point import Proxy
from fastsim.theory.roots import Root, find_root


def variance_as_printed(law: NoiseLaw, n: int) -> float:
    """σₙ²/s² by the paper's asymptotic equation (2), for a tail index below 2."""
    alpha = law.tail_index
    return 2 * law.tail_constant / (2 - alpha) * law.clip_level(n) ** (2 - alpha)


def ridge_as_printed(cell: Cell) -> float:
    """The prediction error by the paper's equation (6), which is p times its risk:

    μ²·Σⱼ sⱼΔⱼ²/(sⱼv + μ)² + (σₙ²/n)·v·Σⱼ sⱼ²/(sⱼv + μ)², where 1/v = 1 + Σⱼ sⱼ/(sⱼv + μ)/n.
    """
    mu, side = _ridge(cell)

    def gap(log_v: float) -> float:
        v = math.exp(log_v)
        return -math.log(v + side(Proxy(0.0, 0.0, mu / v)).degrees_of_freedom / cell.n)

    v = math.exp(find_root(gap, Root(0.0), 1e-12).position)
    return side(Proxy(math.sqrt(cell.variance / (cell.n * v)), 0.0, mu / v)).prediction_error


def general_as_printed(cell: Cell) -> float:
    """The prediction error by the paper's equation (5) for a ridge; NaN where it has no solution.

    With that prox the risk is linear in τ², and the equation is τ² = 1 + γ·risk.
    """
    mu, side = _ridge(cell)
    bias = side(Proxy(0.0, 0.0, mu)).prediction_error
    slope = side(Proxy(math.sqrt(cell.variance), 0.0, mu)).prediction_error - bias
    return (bias + slope) / (1 - slope / cell.n) if slope < cell.n else math.nan


def _ridge(cell: Cell) -> tuple[float, RidgeSide]:
    l1, mu, _ = cell.shrinkage
    if cell.loss != Squared() or l1 > 0 or mu == 0:
        raise InputError("the printed formulas need the squared loss and a ridge with lam above 0")
    return mu, RidgeSide(cell.covariance, cell.delta)
