"""Seeded draws of Σ^½ζ, in the coordinates in which the sampled penalty side is solved."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastsim.model.covariance import AR1, Covariance, Equicorrelated
from fastsim.theory import autoregression
from fastsim.theory.quadrature import Array
from fastsim.theory.spectrum import eigenvalues_of

_BLOCK_ENTRIES, _MOST_BLOCK_PAIRS = 2**15, 512
# Seconds for a normal draw and its handling, and for an entry of a matrix product.
_NORMAL_WORK, _PRODUCT_WORK = 1.5e-8, 3e-11


class Basis:
    """Σ with each group turned to its own eigenvectors, which changes neither penalty nor errors.

    `variances` is then its diagonal and `rows` the rest. AR(1) and equicorrelation have their own
    algebra and stay as they are; like a diagonal Σ they have rows of no length.
    """

    def __init__(self, covariance: Covariance, group_size: int) -> None:
        self.covariance, self.group_size = covariance, group_size
        self.variances, self.rows = np.array(covariance.diagonal), np.empty((covariance.p, 0))
        self._turns: list[tuple[slice, Array]] = []
        structured = isinstance(covariance, AR1 | Equicorrelated)
        self._vectors = None if structured else covariance.eigenvectors
        if self._vectors is not None:
            self.rows = np.array(covariance.matrix(), order="C")
            if group_size > 1:
                self._turn_groups()
                self._vectors = self.turned(self._vectors)
            np.fill_diagonal(self.rows, 0)
        self.pair_work = _NORMAL_WORK * covariance.p + _PRODUCT_WORK * self.rows.size

    def _turn_groups(self) -> None:
        for first in range(0, len(self.rows), self.group_size):
            group = slice(first, first + self.group_size)
            values, vectors = np.linalg.eigh(self.rows[group, group])
            self.variances[group] = np.maximum(values, 0)
            self.rows[group, group] = 0
            self._turns.append((group, vectors))
        self.rows = self.turned(self.turned(self.rows).T)

    def turned(self, columns: Array) -> Array:
        """The vectors, which lie along the first axis, in these coordinates."""
        turned = np.array(columns, order="C")
        for group, vectors in self._turns:
            turned[group] = vectors.T @ turned[group]
        return turned

    def correlated(self, normals: Array) -> Array:
        """N(0, Σ) rows from standard normal ones."""
        if isinstance(self.covariance, AR1):
            columns = normals.T.copy()
            autoregression.correlate(self.covariance.rho, columns)
            return columns.T
        scaled = normals * np.sqrt(eigenvalues_of(self.covariance))
        if isinstance(self.covariance, Equicorrelated):
            # A reflection is its own inverse.
            return self.covariance.to_eigenbasis(scaled)
        return scaled if self._vectors is None else scaled @ self._vectors.T


basis_of = functools.lru_cache(maxsize=2)(Basis)


class Batch(NamedTuple):
    """Draws that each stand for a pair ±Σ^½ζ. Pairing cancels the term in which Δ meets ζ."""

    pushes: Array
    """As [pair, coordinate]."""
    controls: Array
    """‖ζ‖²/p − 1 and ζᵀΣζ/tr Σ − 1, as [pair, control]. Their means are zero."""

    def balanced(self) -> Batch:
        """Rescaled so that ‖ζ‖² is right on average, which lets a search see p/n exactly."""
        return self._replace(pushes=self.pushes / math.sqrt(1 + self.controls[:, 0].mean()))


class Draws:
    """An endless sequence of draws, which depends only on Σ, the seed and the `stream`."""

    def __init__(self, basis: Basis, seed: int, stream: int) -> None:
        self._key, self._taken = (basis, seed, stream), 0
        p = basis.covariance.p
        self._block_pairs = min(max(_BLOCK_ENTRIES // p, 1), _MOST_BLOCK_PAIRS)
        # Small blocks are worth keeping for the next cell; large ones would fill the memory.
        self._block = _kept_block if p <= _BLOCK_ENTRIES else _block

    def take(self, pairs: int) -> Batch:
        """The next so many pairs."""
        pushes, controls = zip(*self._pieces(self._taken + pairs), strict=True)
        return Batch(np.concatenate(pushes), np.concatenate(controls))

    def _pieces(self, end: int) -> Iterator[Batch]:
        while self._taken < end:
            number, first = divmod(self._taken, self._block_pairs)
            block = self._block(*self._key, number, self._block_pairs)
            last = min(first + end - self._taken, self._block_pairs)
            self._taken += last - first
            yield Batch(block.pushes[first:last], block.controls[first:last])


def _block(basis: Basis, seed: int, stream: int, number: int, pairs: int) -> Batch:
    p = basis.covariance.p
    normals = np.random.default_rng([seed, p, stream, number]).standard_normal((pairs, p))
    pushes = basis.correlated(normals)
    sizes = [np.mean(normals**2, axis=1), np.sum(pushes**2, axis=1) / basis.variances.sum()]
    return Batch(pushes, np.column_stack(sizes) - 1)


_kept_block = functools.lru_cache(maxsize=200)(_block)
