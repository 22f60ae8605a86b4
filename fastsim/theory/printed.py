"""The paper's ridge formula as printed, kept only for comparison with the corrected one."""

import math

from fastsim.errors import InputError
from fastsim.losses import Squared
from fastsim.study import Cell
from fastsim.theory.exact_side import RidgeSide
from fastsim.theory.fixed_point import Proxy
from fastsim.theory.roots import Root, find_root


def ridge_as_printed(cell: Cell) -> float:
    """The prediction error by the paper's equation (6), which is p times its risk:

    μ²·Σⱼ sⱼΔⱼ²/(sⱼv + μ)² + (σₙ²/n)·v·Σⱼ sⱼ²/(sⱼv + μ)², where 1/v = 1 + Σⱼ sⱼ/(sⱼv + μ)/n.
    """
    l1, mu, _ = cell.shrinkage
    if cell.loss != Squared() or l1 > 0 or mu == 0:
        raise InputError(
            "equation (6) is for the squared loss with a ridge penalty and lam above 0"
        )
    side = RidgeSide(cell.covariance, cell.delta)

    def gap(log_v: float) -> float:
        v = math.exp(log_v)
        return -math.log(v + side(Proxy(0.0, 0.0, mu / v)).degrees_of_freedom / cell.n)

    v = math.exp(find_root(gap, Root(0.0), 1e-12).position)
    return side(Proxy(math.sqrt(cell.variance / (cell.n * v)), 0.0, mu / v)).prediction_error
