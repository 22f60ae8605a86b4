"""The true coefficients β* and the prior guess β₀."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.model.covariance import read_only

Array = NDArray[np.float64]


class Coefficients(NamedTuple):
    """β*, β₀ and β* − β₀."""

    beta: Array
    prior: Array
    prior_error: Array


def draw_coefficients(
    seed: int,
    p: int,
    density: float,
    norm: float,
    values: str,
    prior_distance: float,
    leading: Sequence[float] | None = None,
) -> Coefficients:
    """The signal for this seed and p. `leading` coefficients replace density, norm and values.

    The draws ignore the other arguments, so a sweep over them moves one signal smoothly: supports
    are nested, and the prior stays in the same direction.
    """
    generator = np.random.default_rng([p, seed])
    order, (heights, direction) = generator.permutation(p), generator.standard_normal((2, p))
    beta = np.zeros(p)
    if leading is None:
        support = order[: max(1, round(density * p))]
        beta[support] = heights[support] if values == "gaussian" else 1.0
        beta = _with_norm(beta, norm)
    else:
        beta[: len(leading)] = leading
    prior = beta - _with_norm(direction, prior_distance)
    return Coefficients(read_only(beta), read_only(prior), read_only(beta - prior))


@lru_cache(maxsize=8)
def origin(p: int) -> Array:
    """The centre of a penalty that has no prior."""
    return read_only(np.zeros(p))


def _with_norm(vector: Array, norm: float) -> Array:
    # np.linalg.norm would go through BLAS, whose last digit depends on its thread count.
    return vector * (norm / np.sqrt(np.sum(vector**2)))
