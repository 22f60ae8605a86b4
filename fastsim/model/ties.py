"""Finds columns of a singular Σ that a lasso penalty cannot tell apart.

Two minimisers have the same Xβ and the same penalty. So a singular Σ alone leaves a lasso unique,
as p > n does: it takes a dependence along which the penalty is flat, as between equal columns.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from fastsim.model.spectrum import correlations

Array = NDArray[np.float64]

# Relative differences under this are rounding.
EQUAL = 1e-9
# The same for a squared distance between groups, which is as small as rounding lets it be.
SAME_GROUP = 1e-12
# Weights with more signed sums than this have no pattern, and would balance only by accident.
SIGNED_SUMS = 4096


def has_equal_groups(matrix: Array, group_size: int) -> bool:
    """Whether two groups, each over the root of its size, are equal up to a rotation or a sign."""
    starts = np.arange(0, len(matrix), group_size)
    sizes = np.diff(starts, append=len(matrix))
    # These are the inner products of the groups' XXᵀ/m, which is all that the fit sees of them.
    products = np.add.reduceat(np.add.reduceat(matrix**2, starts), starts, axis=1)
    products /= np.outer(sizes, sizes)
    own = products.diagonal()
    equal = 2 * products > (1 - SAME_GROUP) * np.add.outer(own, own)
    return bool(np.triu(equal, 1).any())


def has_balanced_columns(matrix: Array, rank: int) -> bool:
    """Whether a column is a mix of others that costs the same penalty, such as the mean of two.

    Searching every subset is out of reach, so each column is written in one basis of the rest.
    """
    deviations = np.sqrt(matrix.diagonal())
    triangle, pivots, _, _ = scipy.linalg.lapack.dpstrf(correlations(matrix))
    basis, others = pivots[:rank] - 1, pivots[rank:] - 1
    mixes = scipy.linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    for column, mix in zip(others, mixes.T, strict=True):
        used = np.abs(mix) > EQUAL
        if used.any() and _balances(mix[used] * deviations[column] / deviations[basis[used]]):
            return True
    return False


def _balances(weights: Array) -> bool:
    """Whether some choice of signs makes the weights add up to 1."""
    sums = np.ones(1)
    for weight in weights:
        sums = np.sort(np.abs(np.concatenate([sums - weight, sums + weight])))
        sums = sums[np.diff(sums, prepend=-1) > EQUAL]
        if len(sums) > SIGNED_SUMS:
            return False
    return bool(sums[0] <= EQUAL)
