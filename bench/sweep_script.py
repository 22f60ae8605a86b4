"""The paper's sweeps as a tuned NumPy and SciPy script would compute them.

One X and one Gram matrix serve every cell of a replication, in all four figures. Each solver takes
a family of cells in grid order, and returns their errors e as rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sklearn
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.linear_model import lasso_path

from bench import peers
from bench.draws import Drawer, draw_noise
from bench.peers import EXACT, Array, Peer, Problem
from fastsim.study import Cell

# One step too tight and float32 line searches fail, which triples the time.
FINE_LADDER = tuple(np.geomspace(1e-4, 1e-7, 19))


class Draw(NamedTuple):
    """One replication: X, the unscaled noise w, XᵀX/n and Xᵀw/n."""

    X: Array
    noise: Array
    gram: Array
    correlation: Array

    @classmethod
    def of(cls, X: Array, noise: Array) -> Draw:
        """The draw with its products, in X's precision."""
        noise = noise.astype(X.dtype)
        return cls(X, noise, X.T @ X / len(X), X.T @ noise / len(X))

    def pull(self, cell: Cell) -> Array:
        """The right-hand side of (XᵀX/n + λ)e = s·Xᵀw/n − λΔ."""
        return (cell.scale * self.correlation - cell.lam * cell.delta).astype(self.X.dtype)


def draw(drawer: Drawer, rng: np.random.Generator) -> Draw:
    """A replication in float32."""
    return Draw.of(drawer.by_recursion(rng, "F"), draw_noise(rng, drawer.cell))


def one_cholesky(cells: Sequence[Cell], data: Draw, tolerance: float) -> Array:
    """For cells that share λ and Δ, where e is linear in the noise scale."""
    lam, shifted = cells[0].lam, data.gram.copy()
    shifted.flat[:: len(shifted) + 1] += lam
    factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
    sides = np.stack([data.correlation, -lam * cells[0].delta], axis=1, dtype=shifted.dtype)
    noise, bias = linalg.cho_solve(factor, sides, check_finite=False).T
    return np.outer([cell.scale for cell in cells], noise) + bias


def one_eigendecomposition(cells: Sequence[Cell], data: Draw, tolerance: float) -> Array:
    """Ridge at any number of λ."""
    values, vectors = linalg.eigh(data.gram, driver="evd", check_finite=False)
    lams = np.array([[cell.lam] for cell in cells], dtype=values.dtype)
    return np.array([data.pull(cell) for cell in cells]) @ vectors / (values + lams) @ vectors.T


def warm_conjugate_gradients(cells: Sequence[Cell], data: Draw, tolerance: float) -> Array:
    """Ridge by CG on the Gram matrix, each cell starting from the last."""
    errors = [np.zeros_like(data.correlation)]
    for cell in cells:
        shifted = LinearOperator(
            data.gram.shape, lambda v, lam=cell.lam: data.gram @ v + lam * v, dtype=data.gram.dtype
        )
        errors.append(cg(shifted, data.pull(cell), errors[-1], rtol=tolerance, maxiter=1000)[0])
    return np.array(errors[1:])


def warm_lasso(cells: Sequence[Cell], data: Draw, tolerance: float) -> Array:
    """scikit-learn on the Gram matrix, each cell starting from the last, unless zero is optimal."""
    n, delta = len(data.X), cells[0].delta.astype(data.X.dtype)
    signal, signal_pull, gram = data.X @ delta, data.gram @ delta, n * data.gram
    fits, settings = [np.zeros_like(delta)], {"check_input": False, "copy_X": False}
    for cell in cells:
        pull = signal_pull + cell.scale * data.correlation
        if np.abs(pull).max() <= cell.lam:
            fits.append(np.zeros_like(delta))
            continue
        y = signal + cell.scale * data.noise
        problem = {"alphas": [cell.lam], "precompute": gram, "Xy": n * pull, "tol": tolerance}
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            path = lasso_path(data.X, y, coef_init=fits[-1].copy(), **problem, **settings)
        fits.append(path[1][:, 0].astype(delta.dtype))
    return np.array(fits[1:]) - cells[0].delta


def warm_quasi_newton(cells: Sequence[Cell], data: Draw, tolerance: float) -> Array:
    """L-BFGS-B from the largest noise down, each cell starting from the last.

    The tolerance follows the size of the error, as the accuracy wanted is relative.
    """
    delta = cells[0].delta
    signal, fits = (data.X @ delta.astype(data.X.dtype)).astype(float), [np.zeros_like(delta)]
    for cell in reversed(cells):
        problem = Problem(
            data.X, signal + cell.scale * data.noise, cell.loss, cell.penalty, cell.lam
        )
        slack = tolerance * np.linalg.norm(fits[-1] - delta)
        fits.append(peers.warm_quasi_newton(problem, slack, fits[-1]))
    return np.array(fits[:0:-1]) - delta


def solvers_for(cells: Sequence[Cell]) -> list[Peer]:
    """The solvers that serve a family; the first is the most exact."""
    if cells[0].loss.name != "squared":
        return [Peer("L-BFGS-B, warm", warm_quasi_newton, tolerances=FINE_LADDER)]
    if cells[0].shrinkage.l1:
        return [Peer("scikit-learn, Gram, warm", warm_lasso)]
    if len({cell.lam for cell in cells}) == 1:
        return [Peer("one Cholesky factor", one_cholesky, tolerances=EXACT)]
    return [
        Peer("one eigendecomposition", one_eigendecomposition, tolerances=EXACT),
        Peer("SciPy CG, Gram, warm", warm_conjugate_gradients),
    ]
