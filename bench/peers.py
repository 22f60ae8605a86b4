"""The solvers that a careful user would reach for instead, each called in its fastest way.

A peer takes a problem, in whatever precision and order it was handed, and a tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sklearn
from scipy import linalg, optimize
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.linear_model import enet_path
from sklearn.svm import LinearSVR

from fastsim.losses import Loss
from fastsim.penalties import Penalty, Shrinkage, shrinkage_of
from tests import oracles

Array = np.ndarray
STEP_LIMIT = 20_000
EXACT = (0.0,)  # the tolerances of a direct method


@dataclass(frozen=True)
class Problem:
    """Minimise (1/n) Σ L(y − Xb) + lam·R(b). X may be an operator, for peers that accept one.

    A peer that can take minutes at its loosest tolerance gives NaN after `time_limit` seconds.
    """

    X: Any
    y: Array
    loss: Loss
    penalty: Penalty | None
    lam: float
    time_limit: float = np.inf

    @property
    def parts(self) -> tuple[Any, Array, Loss, Penalty | None, float]:
        """The fields, in the order that the oracle takes them."""
        return self.X, self.y, self.loss, self.penalty, self.lam

    @property
    def shrinkage(self) -> Shrinkage:
        """lam·R as weights on the norms and on the ridge term."""
        return shrinkage_of(self.penalty, self.lam)

    def residual(self, coef: Array) -> Array:
        """y − X·coef, with the product in X's precision."""
        return self.y - self.X @ coef.astype(self.X.dtype, copy=False)

    def correlation(self, weights: Array) -> Array:
        """Xᵀ·weights/n, with the product in X's precision."""
        return (self.X.T @ weights.astype(self.X.dtype, copy=False)).astype(float) / len(self.y)


class Peer(NamedTuple):
    """A solver, the forms of X that it takes, and its tolerances from the loosest on."""

    name: str
    solve: Callable[..., Array]
    precisions: tuple[type, ...] = (np.float32, np.float64)
    order: str | None = None
    takes_operator: bool = False
    tolerances: tuple[float, ...] = tuple(10 ** (-half / 2) for half in range(-2, 27))
    # For a solver in another process, which times itself so that the hand-over is not counted.
    own_seconds: Callable[[], float] | None = None


def loss_and_score(loss: Any, residual: Array) -> tuple[float, Array]:
    """The mean loss and its slopes, for a smooth loss."""
    match loss.name:
        case "squared":
            return residual @ residual / (2 * len(residual)), residual
        case "huber":
            score = residual.clip(-loss.k, loss.k)
            return (score @ residual - score @ score / 2) / len(residual), score
        case "logcosh":
            size = np.abs(residual)
            return (size + np.log1p(np.exp(-2 * size))).mean() - np.log(2), np.tanh(residual)
    score = np.copysign(np.abs(residual) ** (loss.exponent - 1), residual)
    return score @ residual / (loss.exponent * len(residual)), score


def smooth_part(problem: Problem, ridge: float, coef: Array) -> tuple[float, Array]:
    """The loss plus the ridge term, and the gradient."""
    value, score = loss_and_score(problem.loss, problem.residual(coef))
    return value + ridge * (coef @ coef) / 2, ridge * coef - problem.correlation(score)


def slope_range(loss: Any) -> tuple[float, float]:
    """The slopes on either side of the kink."""
    return (-1.0, 1.0) if loss.name == "absolute" else (loss.level - 1, loss.level)


def cholesky(problem: Problem, tolerance: float) -> Array:
    """The normal equations by `syrk` and `posv`, on the smaller Gram matrix."""
    X, y = problem.X, problem.y.astype(problem.X.dtype, copy=False)
    n, p = X.shape
    gram = X.T @ X if p <= n else X @ X.T  # NumPy sees the transpose and calls syrk
    gram.flat[:: len(gram) + 1] += n * problem.shrinkage.l2
    posv = linalg.lapack.sposv if X.dtype == np.float32 else linalg.lapack.dposv
    solution = posv(gram.T, X.T @ y if p <= n else y, lower=True, overwrite_a=True)[1]
    return solution if p <= n else X.T @ solution


def conjugate_gradients(problem: Problem, tolerance: float) -> Array:
    """SciPy's CG on the normal equations, which are never formed."""
    X, (n, p) = problem.X, problem.X.shape
    ridge = n * problem.shrinkage.l2
    normal = LinearOperator((p, p), lambda v: X.T @ (X @ v) + ridge * v, dtype=X.dtype)
    return cg(normal, X.T @ problem.y.astype(X.dtype), rtol=tolerance, maxiter=10 * p)[0]


def coordinate_path(problem: Problem, tolerance: float, gram: bool) -> Array:
    """scikit-learn's coordinate descent, entered below its input checks."""
    X, y = problem.X, problem.y.astype(problem.X.dtype, copy=False)
    l1, l2, _ = problem.shrinkage
    products = {"precompute": X.T @ X, "Xy": X.T @ y} if gram else {"precompute": False}
    settings = {"tol": tolerance, "max_iter": STEP_LIMIT, "copy_X": False, "check_input": False}
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        path = enet_path(X, y, l1_ratio=l1 / (l1 + l2), alphas=[l1 + l2], **products, **settings)
    return path[1][:, 0]


def minimise(
    function: Callable, start: Array, tolerance: float, memory: int, bounds: Any = None
) -> Array:
    """SciPy's L-BFGS-B, stopped by the gradient alone."""
    limits = {"maxiter": STEP_LIMIT, "maxfun": STEP_LIMIT}
    options = {"gtol": tolerance, "ftol": 0, "maxcor": memory, **limits}
    return optimize.minimize(
        function, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x


def quasi_newton(problem: Problem, tolerance: float, memory: int) -> Array:
    """L-BFGS-B on a smooth objective."""
    function = partial(smooth_part, problem, problem.shrinkage.l2)
    return minimise(function, np.zeros(problem.X.shape[1]), tolerance, memory)


def warm_quasi_newton(problem: Problem, tolerance: float, start: Array) -> Array:
    """L-BFGS-B on the move from a start, so that float32 rounds the move and not the whole."""
    shifted, ridge = replace(problem, y=problem.residual(start)), problem.shrinkage.l2

    def function(move: Array) -> tuple[float, Array]:
        value, gradient = smooth_part(shifted, ridge, move)
        return value + ridge * (start @ move), gradient + ridge * start

    return start + minimise(function, np.zeros_like(start), tolerance, memory=5)


def split_quasi_newton(problem: Problem, tolerance: float, memory: int) -> Array:
    """L-BFGS-B on b⁺ − b⁻, which turns the lasso into bounds."""
    (l1, l2, _), p = problem.shrinkage, problem.X.shape[1]

    def function(parts: Array) -> tuple[float, Array]:
        value, gradient = smooth_part(problem, l2, parts[:p] - parts[p:])
        return value + l1 * parts.sum(), np.concatenate([l1 + gradient, l1 - gradient])

    parts = minimise(function, np.zeros(2 * p), tolerance, memory, optimize.Bounds(0, np.inf))
    return parts[:p] - parts[p:]


def dual_quasi_newton(problem: Problem, tolerance: float, memory: int) -> Array:
    """L-BFGS-B on the dual of a kinked loss with a ridge term."""
    (l1, l2, _), n = problem.shrinkage, len(problem.y)

    def primal(dual: Array) -> Array:
        pull = problem.correlation(dual)
        return (pull - pull.clip(-l1, l1) if l1 else pull) / l2

    def function(dual: Array) -> tuple[float, Array]:
        coef = primal(dual)
        return n * l2 * (coef @ coef) / 2 - dual @ problem.y, -problem.residual(coef)

    bounds = optimize.Bounds(*slope_range(problem.loss))
    return primal(minimise(function, np.zeros(n), tolerance, memory, bounds))


def support_vectors(problem: Problem, tolerance: float) -> Array:
    """liblinear's dual coordinate descent: absolute loss with ridge is SVR with no tube."""
    # liblinear skips steps below 1e-12, which can stop it short. In a larger unit none is skipped.
    unit = 2.0**20
    cost = unit / (len(problem.y) * problem.shrinkage.l2)
    settings = {"tol": tolerance, "max_iter": STEP_LIMIT, "fit_intercept": False, "random_state": 0}
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        model = LinearSVR(epsilon=0, C=cost, **settings).fit(problem.X, unit * problem.y)
    return model.coef_ / unit


@cache
def skglm_model(loss: Any, shrinkage: Shrinkage) -> tuple[Any, Any]:
    """skglm's loss and penalty, compiled once rather than in every fit."""
    from skglm import datafits, penalties
    from skglm.utils.jit_compilation import compiled_clone

    l1, l2, _ = shrinkage
    penalty = penalties.L1_plus_L2(l1 + l2, l1 / (l1 + l2) if l1 else 0.0)
    return compiled_clone(datafits.Huber(loss.k)), compiled_clone(penalty)


def anderson_descent(problem: Problem, tolerance: float, working_set: int) -> Array:
    """skglm's accelerated coordinate descent, entered below its input checks."""
    from skglm.solvers import AndersonCD

    solver = AndersonCD(tol=tolerance, p0=working_set, fit_intercept=False, max_epochs=2000)
    return solver._solve(problem.X, problem.y, *skglm_model(problem.loss, problem.shrinkage))[0]


def accelerated_gradient(problem: Problem, tolerance: float) -> Array:
    """FISTA with backtracking and restarts, for groups, which no other fast peer serves."""
    l1, l2, size = problem.shrinkage
    group = np.arange(problem.X.shape[1]) // size
    weight = l1 * np.sqrt(np.bincount(group))
    coef = point = np.zeros(len(group))
    step, run = 1.0, 0
    for _ in range(STEP_LIMIT):
        value, gradient = smooth_part(problem, l2, point)
        for step in 1.1 * step * 0.5 ** np.arange(30):  # noqa: B020
            target = point - step * gradient
            norms = np.sqrt(np.bincount(group, target * target)) + 1e-300
            proposal = target * np.maximum(1 - step * weight / norms, 0)[group]
            move = proposal - point
            bound = value + gradient @ move + move @ move / (2 * step)
            reached = loss_and_score(problem.loss, problem.residual(proposal))[0]
            if reached + l2 * (proposal @ proposal) / 2 <= bound:
                break
        if np.abs(move).max() <= tolerance * step:
            break
        run = 0 if move @ (proposal - coef) < 0 else run + 1
        coef, point = proposal, proposal + run / (run + 3) * (proposal - coef)
    return proposal


def linear_program(problem: Problem, tolerance: float) -> Array:
    """HiGHS on the dual of a kinked loss with the lasso or no penalty."""
    n, p = problem.X.shape
    slack = n * problem.shrinkage.l1
    bounds = [slope_range(problem.loss)] * n + [(-slack, slack)] * p
    costs, balance = np.r_[-problem.y, np.zeros(p)], np.c_[problem.X.T, np.eye(p)]
    options = {"presolve": False, "time_limit": problem.time_limit}
    settings = {"method": "highs-ipm", "options": options}
    solution = optimize.linprog(costs, A_eq=balance, b_eq=np.zeros(p), bounds=bounds, **settings)
    return -solution.eqlin.marginals if solution.success else np.full(p, np.nan)


def conic(problem: Problem, tolerance: float) -> Array:
    """Clarabel through cvxpy, the last resort."""
    return oracles.solve_conic(*problem.parts)
