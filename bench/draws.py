"""The fastest ways to draw a cell's data with NumPy's samplers, for the peers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bench import measure
from bench.peers import Array, Problem
from fastsim.study import Cell


class Product:
    """left·right as an operator, which spares iterative peers the matrix product."""

    def __init__(self, left: Array, right: Array) -> None:
        self.left, self.right = left, right
        self.shape, self.dtype = (left.shape[0], right.shape[1]), left.dtype

    def __matmul__(self, vector: Array) -> Array:
        return self.left @ (self.right @ vector)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self.left.astype(float) @ self.right

    @cached_property
    def T(self) -> Product:
        """The transpose."""
        return Product(self.right.T, self.left.T)


class Basis(NamedTuple):
    """Coordinates for the coefficients: β* − center in them, and e ↦ eᵀΣe."""

    delta: Array
    quadratic: Callable[[Array], float]

    def risk(self, coef: Array) -> float:
        """eᵀΣe/p."""
        return float(self.quadratic(coef - self.delta)) / len(coef)


def generator(seed: int) -> np.random.Generator:
    """NumPy's fastest generator."""
    return np.random.Generator(np.random.SFC64(seed))


def draw_noise(rng: np.random.Generator, cell: Cell) -> Array:
    """w, winsorised but not scaled."""
    law: Any = cell.law
    match law.name:
        case "student_t":
            noise = rng.standard_t(law.df, cell.n)
        case "pareto":
            noise = np.copysign(1 + rng.pareto(law.alpha, cell.n), rng.random(cell.n) - 0.5)
        case "stable":
            angle, size = rng.uniform(-np.pi / 2, np.pi / 2, cell.n), rng.exponential(size=cell.n)
            noise = np.sin(law.alpha * angle) / np.cos(angle) ** (1 / law.alpha)
            noise *= (np.cos((1 - law.alpha) * angle) / size) ** (1 / law.alpha - 1)
        case "laplace":
            noise = rng.laplace(size=cell.n)
        case "contaminated":
            outlying = rng.random(cell.n) < law.fraction
            noise = rng.standard_normal(cell.n) * np.where(outlying, law.outlier_scale, 1)
        case _:
            noise = rng.standard_normal(cell.n)
    return noise.clip(-cell.clip, cell.clip)


class Drawer:
    """Draws float32 designs for one cell, by whichever exact method is fastest here."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        rotates = cell.entries.name == "gaussian" and not cell.shrinkage.l1
        if rotates:
            eigenvalues = cell.covariance.eigenvalues
            self.basis = Basis(
                cell.covariance.to_eigenbasis(cell.delta), lambda e: e * e @ eigenvalues
            )
            self.methods = [self.in_eigenbasis]
        else:
            matrix = cell.covariance.matrix()
            self.basis = Basis(cell.delta, lambda e: e @ matrix @ e)
            recurs = cell.entries.name == "gaussian" and hasattr(cell.covariance, "rho")
            self.methods = [self.by_root, *[self.by_recursion] * recurs]

    @cached_property
    def root(self) -> Array:
        """Σ^½."""
        return self.cell.covariance.symmetric_root().astype(np.float32)

    def entries(self, rng: np.random.Generator, order: str) -> Array:
        """Z, with Gaussian or Rademacher entries."""
        n, p = self.cell.n, self.cell.p
        if self.cell.entries.name == "gaussian":
            return rng.standard_normal(n * p, dtype=np.float32).reshape((n, p), order=order)  # type: ignore
        bits = np.unpackbits(np.frombuffer(rng.bytes(n * p // 8 + 1), np.uint8), count=n * p)
        return (2 * bits.view(np.int8) - 1).astype(np.float32).reshape((n, p), order=order)  # type: ignore

    def in_eigenbasis(self, rng: np.random.Generator, order: str) -> Array:
        """Independent columns: a Gaussian design and a ridge penalty ignore rotations."""
        X = self.entries(rng, order)
        X *= np.sqrt(self.cell.covariance.eigenvalues, dtype=np.float32)
        return X

    def by_root(self, rng: np.random.Generator, order: str) -> Array:
        """ZΣ^½ by one matrix product."""
        Z = self.entries(rng, order)
        return Z @ self.root if order == "C" else (self.root @ Z.T).T

    def by_recursion(self, rng: np.random.Generator, order: str) -> Array:
        """Each AR(1) column from the one before, in O(np)."""
        rho = self.cell.settings["rho"]
        columns = self.entries(rng, "F").T
        columns[1:] *= np.float32(np.sqrt(1 - rho * rho))
        for previous, column in zip(columns, columns[1:], strict=False):  # noqa: RUF007
            column += rho * previous
        return columns.T if order == "F" else np.ascontiguousarray(columns.T)

    def as_operator(self, rng: np.random.Generator, order: str) -> Product:
        """ZΣ^½, left unmultiplied."""
        return Product(self.entries(rng, order), self.root)

    def problem(self, rng: np.random.Generator, method: Callable, order: str = "F") -> Problem:
        """One replication, for the coefficients' distance from their centre."""
        cell, X = self.cell, method(rng, order)
        y = X @ self.basis.delta.astype(np.float32) + cell.scale * draw_noise(rng, cell)
        return Problem(X, y, cell.loss, cell.penalty, cell.lam)

    def seconds(self, method: Callable, precision: type, order: str | None) -> float:
        """All that a replication costs a peer but the solve: the draws, a cast, and the risk."""
        rng = generator(0)

        def replicate() -> None:
            X = self.problem(rng, method, order or "F").X
            if precision is not np.float32:
                X.astype(precision)
            self.basis.risk(self.basis.delta)

        return measure.best_seconds(replicate, 0.05)
