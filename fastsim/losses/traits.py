"""What the choice of a solver needs to know of a loss, found from the loss itself."""

from fastsim.losses.base import Loss


def is_piecewise_linear(loss: Loss) -> bool:
    """Whether the loss is straight on each side of zero, as a user's kinked one need not be."""
    return all(loss.score(side * 1e-100) == loss.score(side * 1e30) for side in (-1, 1))


def is_piecewise_quadratic(loss: Loss) -> bool:
    """Whether its score and prox are a few comparisons, with no equation to solve."""
    has_closed_form = type(loss).prox is not Loss.prox
    return has_closed_form and all(loss.curvature(size) in (0, 1) for size in (0.01, 0.7, 30.0))


def is_sharp(loss: Loss) -> bool:
    """Whether the loss's curvature is unbounded at zero, which stalls Newton-like steps."""
    return loss.score(1e-30) / 1e-30 > 2 * loss.score(1e-20) / 1e-20
