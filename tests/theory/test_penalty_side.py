import tracemalloc

import numpy as np
import pytest

from fastsim.losses import Huber
from fastsim.model.covariance import AR1, Diagonal, Equicorrelated, Matrix
from fastsim.model.noise import Pareto
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.theory.budget import Budget
from fastsim.theory.draws import Basis, Draws
from fastsim.theory.exact_side import RidgeSide, SeparableSide
from fastsim.theory.fixed_point import Proxy
from fastsim.theory.predict import predict_cell
from fastsim.theory.sampled_side import sampled_side
from tests.theory.cells import cell_of, predicted


@pytest.mark.parametrize("p", [1, 2, 30])
@pytest.mark.parametrize("rho", [-0.6, 0.95])
@pytest.mark.parametrize("l2", [0, 1e-6, 0.3, 1e20])
def test_ridge_against_matrix_algebra(p, rho, l2):
    sigma, delta = AR1(p, rho).matrix(), np.random.default_rng(p).normal(size=p)
    inverse = np.linalg.inv(sigma + l2 * np.eye(p))
    bias = l2 * inverse @ delta
    second_moment = np.outer(bias, bias) + 0.2**2 * inverse @ sigma @ inverse
    expected = [np.sum(second_moment * sigma), np.trace(second_moment), np.sum(inverse * sigma)]
    for covariance in (AR1(p, rho), Matrix(sigma)):
        assert RidgeSide(covariance, delta)(Proxy(0.2, 0, l2)) == pytest.approx(expected, rel=1e-9)


def test_soft_thresholding_against_a_grid():
    variances, delta = np.array([0.5, 2, 2, 2]), np.array([-0.4, 0.1, 0, 0])
    grid = np.linspace(-8, 8, 400_001)[:, None]
    masses = np.exp(-(grid[:, 0] ** 2) / 2) / np.exp(-(grid**2) / 2).sum()
    pushes = np.sqrt(variances) * grid
    signal = variances * delta + 0.3 * pushes
    errors = (signal - np.clip(signal, -0.25, 0.25)) / (variances + 0.7) - delta
    fields = [errors**2 @ variances, np.sum(errors**2, 1), np.sum(errors * pushes, 1) / 0.3]
    outcome = SeparableSide(variances, delta)(Proxy(0.3, 0.25, 0.7))
    assert outcome == pytest.approx([masses @ field for field in fields], rel=1e-7)


def correlated_in_odd_units(p):
    units = np.geomspace(0.1, 10, p)
    return Matrix(AR1(p, 0.6).matrix() * np.outer(units, units))


@pytest.mark.parametrize("group_size", [1, 3])
@pytest.mark.parametrize(
    "covariance",
    [
        AR1(8, 0.8),
        correlated_in_odd_units(8),
        Diagonal(np.arange(1, 9)),
        Diagonal(np.arange(8)),
        Matrix(0.05 * np.eye(8) + 0.95),
        Matrix(np.eye(8) - 1 / 8),
        Equicorrelated(8, 0.9),
        Equicorrelated(8, -0.14),
    ],
    ids=["ar1", "odd units", "diagonal", "a zero column", "spiked", "singular", "0.9", "-0.14"],
)
def test_sampled_minimisers_against_a_convex_solver(covariance, group_size):
    import cvxpy as cp

    delta = np.array([0.5, 0, 0, 0, -0.3, 0, 0, 0.1])
    basis = Basis(covariance, group_size)
    batch = Draws(basis, seed=0, stream=1).take(2000)
    pushes = basis.turned(np.eye(8)).T @ batch.pushes.T
    units = np.sqrt(covariance.diagonal)
    assert np.all(np.abs(np.cov(pushes) - covariance.matrix()) <= 0.15 * np.outer(units, units))
    fields = []
    for push in (pushes[:, 0], -pushes[:, 0]):
        e = cp.Variable(8)
        groups = [(e + delta)[start : start + group_size] for start in range(0, 8, group_size)]
        penalty = 0.2 * sum(np.sqrt(g.size) * cp.norm(g) for g in groups)
        smooth = cp.quad_form(e, cp.psd_wrap(covariance.matrix())) / 2 + 0.05 * cp.sum_squares(
            e + delta
        )
        cp.Problem(cp.Minimize(smooth - 0.3 * push @ e + penalty)).solve(cp.CLARABEL)
        fields.append([covariance.quadratic(e.value), e.value @ e.value, push @ e.value / 0.3])
    side = sampled_side(basis, batch, basis.turned(delta), Budget())
    found = side.by_pair(Proxy(0.3, 0.2, 0.1))[:, 0]
    assert found == pytest.approx(np.mean(fields, axis=0), rel=2e-3)


@pytest.mark.parametrize("group_size", [1, 3])
def test_sparse_minimisers_are_stationary_even_after_a_huge_problem(group_size):
    """Few groups are active, so the sweeps run on a copy of their columns."""
    basis = Basis(Matrix(0.3 * np.eye(200) + 0.7), group_size)
    delta, batch = basis.turned(np.eye(200)[199]), Draws(basis, seed=0, stream=1).take(3)
    side = sampled_side(basis, batch, delta, Budget())
    side(Proxy(1e20, 1e20, 0))
    side(Proxy(0.1, 0.12, 0))
    sigma, starts = basis.rows + np.diag(basis.variances), np.arange(0, 200, group_size)
    for error, push in zip(side.errors, [*batch.pushes, *-batch.pushes], strict=True):
        pulls, coefficients = 0.1 * push - sigma @ error, error + delta
        for pull, group in zip(
            *(np.split(x, starts[1:]) for x in (pulls, coefficients)), strict=True
        ):
            threshold = 0.12 * np.sqrt(len(group))
            assert np.linalg.norm(pull) < 1.01 * threshold
            if group.any():
                assert pull == pytest.approx(threshold * group / np.linalg.norm(group), abs=1e-3)
        assert coefficients[199] or coefficients[198]
        assert np.count_nonzero(coefficients) < 40


@pytest.mark.parametrize(
    ("p", "penalty", "lam"),
    [(100, Lasso(), 0.1), (400, Lasso(), 0.01), (100, ElasticNet(0.5), 0.3)],
)
def test_the_standard_error_is_honest(p, penalty, lam):
    """A correlation of 1e-9 forces sampling, while the identity has the same answer exactly."""
    exact = predicted(200, p, Huber(1), penalty, lam=lam)
    cell = cell_of(200, p, Huber(1), penalty, lam=lam, rho=1e-9)
    sampled = [predict_cell(cell, seed) for seed in range(30)]
    scores = np.array(
        [(s.prediction_error / exact.prediction_error - 1) / s.relative_se for s in sampled]
    )
    assert exact.relative_se == 0
    # Both bounds fail about once in 10,000 for thirty standard normal scores.
    assert abs(scores.mean()) < 0.72
    assert 0.53 < scores.std(ddof=1) < 1.53
    assert np.mean([s.l2_error for s in sampled]) == pytest.approx(exact.l2_error, rel=0.005)


def test_groups_of_one_are_the_lasso():
    options = {"rho": 0.5, "lam": 0.05}
    assert predicted(penalty=GroupLasso(1), **options) == predicted(penalty=Lasso(), **options)


@pytest.mark.parametrize("penalty", [Ridge(), Lasso()], ids=repr)
def test_a_large_ar1_needs_no_square_array(penalty):
    small = predicted(2000, 1000, Huber(1.5), penalty, rho=0.5, lam=1e-5)
    tracemalloc.start()
    large = predicted(200_000, 100_000, Huber(1.5), penalty, rho=0.5, lam=1e-6)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200e6
    assert large.prediction_error == pytest.approx(small.prediction_error, rel=0.01)


def test_a_sampled_elastic_net_keeps_its_digits_under_huge_noise():
    options = {"loss": Huber(1), "penalty": ElasticNet(0.5), "lam": 0.1, "law": Pareto(3)}
    exact, sampled = (predicted(scale=1e8, rho=rho, **options) for rho in (0, 1e-9))
    assert sampled.prediction_error == pytest.approx(exact.prediction_error, rel=0.015)
