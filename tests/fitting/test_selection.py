"""`select` in `fit`, against plain loops over outside solvers."""

import itertools

import numpy as np
import pytest
from sklearn import linear_model

import fastsim
from fastsim import Absolute, ElasticNet, GroupLasso, Huber, InputError, Lasso, Quantile, Ridge
from fastsim.fitting import candidates, selection
from fastsim.fitting.leave_one_out import left_out_residuals
from fastsim.status import Status
from tests import oracles

LAMS = np.geomspace(1.0, 0.03, 6)


def sample(n, p, seed, df=1.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1)) + 2
    return X, X[:, :3] @ [3, -1.5, 2] + rng.standard_t(df, n)


def outside_fit(X, y, loss, penalty, lam, intercept):
    """The slopes and then the intercept, from scikit-learn or from the oracle."""
    if loss.quadratic and isinstance(penalty, Lasso):
        model = linear_model.Lasso(lam, fit_intercept=intercept, tol=1e-13, max_iter=10**6)
        return np.append(model.fit(X, y).coef_, model.intercept_)
    start = np.zeros(X.shape[1] + intercept)
    coef = oracles.solve_weighted(X, y, loss, penalty, lam, start, intercept=intercept)
    return coef if intercept else np.append(coef, 0.0)


def held_out_residuals(X, y, folds, *estimator):
    residuals = np.empty(len(y))
    for fold in range(folds):
        out = np.arange(len(y)) % folds == fold
        coef = outside_fit(X[~out], y[~out], *estimator)
        residuals[out] = y[out] - X[out] @ coef[:-1] - coef[-1]
    return residuals


@pytest.fixture
def families(monkeypatch):
    """Every family of candidates that is fitted, with its values of λ."""
    seen, best = [], selection._best

    def spy(lines, *rest):
        seen.extend((line.family, line.lams) for line in lines)
        return best(lines, *rest)

    monkeypatch.setattr(selection, "_best", spy)
    return seen


@pytest.mark.parametrize(
    ("loss", "penalty", "intercept", "options"),
    [
        (fastsim.Squared(), Lasso(), True, {}),
        (fastsim.Squared(), Lasso(), False, {"criterion": "squared", "folds": 3}),
        (Huber([0.3, 4]), Lasso(), True, {"folds": 4}),
        (Huber([0.3, 4]), Ridge(), False, {"folds": 3}),
        (Huber(1.0), GroupLasso(4), False, {"folds": 2}),
        (Absolute(), Lasso(), False, {"folds": 3}),
        (Quantile(0.8), Lasso(), False, {"folds": 3}),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_cross_validation_picks_what_a_plain_loop_picks(loss, penalty, intercept, options):
    X, y = sample(37, 44, seed=1)
    criterion = np.square if options.get("criterion") else np.abs
    if isinstance(loss, Quantile):
        criterion = np.vectorize(loss.value)
    losses = [Huber(k) for k in np.atleast_1d(loss.k)] if isinstance(loss, Huber) else [loss]
    scores = {
        (each, lam): criterion(
            held_out_residuals(X, y, options.get("folds", 5), each, penalty, lam, intercept)
        ).mean()
        for each, lam in itertools.product(losses, LAMS)
    }
    best, lam = min(scores, key=scores.get)
    fit = fastsim.fit(X, y, loss, penalty, LAMS, intercept=intercept, select="cv", **options)
    assert fit.converged
    assert fit.chosen == {"lam": lam} | (best.parameters if len(losses) > 1 else {})
    expected = outside_fit(X, y, best, penalty, lam, intercept)
    np.testing.assert_allclose([*fit.coef, fit.intercept], expected, atol=2e-5)


@pytest.mark.parametrize("seed", range(12))
def test_every_fit_along_a_path_is_the_minimiser(seed, families):
    rng = np.random.default_rng(seed)
    X, y = sample(rng.integers(8, 50), rng.integers(3, 70), seed, df=1)
    X *= 10.0 ** rng.uniform(-1, 1, X.shape[1])
    loss, intercept = [fastsim.Squared(), Huber(0.05), Huber(1.5), Absolute()][seed % 4], seed < 6
    assert fastsim.fit(X, y, loss, Lasso(), intercept=intercept, select="cv").converged
    ((family, lams),) = families
    training = family.training(2, 5)
    path, kept = family.path(lams, training), training.kept
    assert path.outcomes["rung"].mean() <= (0.7 if loss == Huber(0.05) else 0)
    for lam, coef in list(zip(lams, path.coefs, strict=True))[4::9]:
        data = family.X[kept, : X.shape[1]], family.y[kept]
        exact = oracles.solve_weighted(*data, loss, Lasso(), lam, coef, intercept=intercept)
        np.testing.assert_allclose(family.X @ coef, family.X @ exact, atol=1e-5)


@pytest.mark.parametrize("loss", [fastsim.Squared(), Huber(0.8), fastsim.LogCosh()], ids=repr)
@pytest.mark.parametrize("p", [12, 70])
def test_a_ridge_path_starts_at_its_minimisers(loss, p, families):
    X, y = sample(45, p, seed=p)
    weighting = {"intercept": True, "weights": np.r_[0.0, np.linspace(0.2, 5, p - 1)]}
    options = {"intercept": True, "penalty_weights": weighting["weights"], "select": "cv"}
    fastsim.fit(X, y, loss, Ridge(), LAMS, **options)
    ((family, lams),) = families
    training = family.training(1, 4)
    starts = training.ridge_starts(family.unit, lams, family.accuracy)
    path, data = family.path(lams, training), (family.X[training.kept, :p], family.y[training.kept])
    for lam, start, coef in zip(lams, starts, path.coefs, strict=True):
        exact = oracles.solve_weighted(*data, loss, Ridge(), lam, coef, **weighting)
        np.testing.assert_allclose([start, coef], [exact, exact], atol=1e-6)


@pytest.mark.parametrize("p", [12, 70])
def test_a_ridge_path_is_right_where_rounding_hides_its_axes(p, families):
    X, y = sample(45, p, seed=p)
    X[:, 4] = 1.7e9 + 1e8 * X[:, 4]
    fastsim.fit(X, y, Huber(1.0), Ridge(), LAMS, intercept=True, select="cv")
    ((family, lams),) = families
    for lam, found in zip(lams, family.path(lams, family.training()).outcomes, strict=True):
        alone = fastsim.fit(X, y, Huber(1.0), Ridge(), lam, solver="irls", intercept=True)
        assert found["objective"] == pytest.approx(alone.objective, rel=1e-9)


@pytest.mark.parametrize("loss", [fastsim.Squared(), Huber(1.5)], ids=repr)
def test_descent_alone_follows_a_wide_group_lasso_path(loss, families):
    X, y = sample(60, 200, seed=8)
    fastsim.fit(X, y, loss, GroupLasso(5), intercept=True, select="cv", folds=2)
    ((family, lams),) = families
    path = family.path(lams, family.training())
    assert not path.outcomes["rung"].any()
    data, coef = (family.X[:, :-1], family.y), path.coefs[-1]
    exact = oracles.solve_weighted(*data, loss, GroupLasso(5), lams[-1], coef, intercept=True)
    np.testing.assert_allclose(coef, exact, atol=1e-5)


@pytest.mark.parametrize("loss", [fastsim.Squared(), Huber(0.5), Quantile(0.3)], ids=repr)
@pytest.mark.parametrize("penalty", [Lasso(), ElasticNet(0.4), GroupLasso(3)], ids=repr)
def test_the_default_values_start_at_the_least_that_gives_zero(loss, penalty, families):
    X, y = sample(41, 8, seed=2)
    weights = np.repeat([0.0, 1.0, 2.0], 3)[:8]
    options = {"intercept": True, "penalty_weights": weights}
    fastsim.fit(X, y, loss, penalty, select="cv", folds=2, **options)
    ((_, lams),) = families
    np.testing.assert_allclose(lams, lams[0] * np.geomspace(1, 0.01, 50))
    above, below = (fastsim.fit(X, y, loss, penalty, lams[0] * f, **options) for f in (1.01, 0.99))
    assert not above.coef[3:].any()
    assert below.coef[3:].any()


def test_ties_go_to_the_larger_lam():
    X, y = sample(30, 10, seed=3)
    for rule in ("cv", "loo"):
        assert fastsim.fit(X, y, None, Lasso(), [1e3, 1e5, 1e4], select=rule).chosen == {"lam": 1e5}


def test_no_penalty_is_a_candidate_like_any_other():
    X, y = sample(60, 3, seed=4, df=30)
    fit = fastsim.fit(X, y, None, Lasso(), [0, 50], select="cv")
    assert fit.chosen == {"lam": 0}
    np.testing.assert_allclose(fit.coef, np.linalg.lstsq(X, y)[0])
    X, y = sample(60, 3, seed=4, df=0.7)
    assert fastsim.fit(X, y, Huber([1, 1e6]), select="cv").chosen == {"k": 1}


@pytest.mark.parametrize(
    ("loss", "penalty", "p"),
    [
        (Huber(1.0), Lasso(), 50),
        (Huber(1.0), Ridge(), 12),
        (Huber(1.0), Ridge(), 50),
        (fastsim.LogCosh(), ElasticNet(0.5), 25),
    ],
    ids=repr,
)
def test_left_out_residuals_follow_their_formula(loss, penalty, p, families):
    X, y = sample(40, p, seed=5)
    fastsim.fit(X, y, loss, penalty, LAMS[:3], intercept=True, select="loo")
    ((family, lams),) = families
    path = family.path(lams, family.training())
    found, _ = left_out_residuals(family, lams, path)
    for lam, coef, r, row in zip(lams, path.coefs, path.residuals, found, strict=True):
        active = coef != 0
        active[-1] = True
        columns, D = family.X[:, active], np.diag([loss.curvature(each) for each in r])
        ridge = np.diag([40 * penalty.shrinkage(lam).l2] * (active.sum() - 1) + [0.0])
        hat = columns @ np.linalg.solve(columns.T @ D @ columns + ridge, columns.T @ D)
        margin = 1.5 * np.sqrt(np.trace(hat)) * (penalty != Ridge())
        ratio = (np.trace(hat) + margin) / (np.trace(D - D @ hat) - margin)
        np.testing.assert_allclose(row, r + ratio * np.vectorize(loss.score)(r), rtol=1e-7)


def test_leave_one_out_passes_over_fits_that_nearly_interpolate():
    X, y = sample(60, 200, seed=6, df=1)
    fit = fastsim.fit(X, y, Huber(1.5), Lasso(), np.geomspace(2, 1e-4, 30), select="loo")
    inliers = np.sum(np.abs(y - fit.predict(X)) < 1.5)
    assert 3 <= np.count_nonzero(fit.coef) <= inliers / 2


@pytest.mark.parametrize("rule", ["cv", "loo"])
def test_a_candidate_that_does_not_converge_is_reported(rule, monkeypatch):
    solve_path = candidates.solve_path

    def last_stalls(*arguments):
        path = solve_path(*arguments)
        path.outcomes["status"][len(LAMS) - 1 :] = Status.STALLED
        return path

    monkeypatch.setattr(candidates, "solve_path", last_stalls)
    with pytest.warns(fastsim.ConvergenceWarning, match="1 of the candidates did not converge"):
        fit = fastsim.fit(*sample(40, 60, seed=7), None, Lasso(), LAMS, select=rule)
    assert (fit.converged, fit.status) == (False, "stalled")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"select": "cv", "folds": 21}, "folds = 21 is more than the 20 rows"),
        ({"select": "cv", "folds": 1}, "folds = 1 is not allowed"),
        ({"select": "cv", "folds": [2, 3]}, "folds takes one number"),
        ({"select": "cv", "lam": 0.1}, "nothing to choose from"),
        ({"select": "cv", "lam": [0.1]}, "nothing to choose from"),
        ({"select": "cv", "penalty": None}, "nothing to choose from"),
        ({"select": "cv", "criterion": "quantile"}, "one of absolute, squared"),
        ({"select": "cv", "loss": Quantile([0.2, 0.5])}, "cannot choose level"),
        ({"select": "loo", "folds": 3}, 'folds applies only with select = "cv"'),
        ({"select": "loo", "loss": Absolute()}, 'cannot serve the absolute loss.*"cv"'),
        ({"select": "loo", "penalty": fastsim.SCAD()}, 'cannot serve the scad penalty.*"cv"'),
        ({"select": "oracle"}, 'needs the true model.*"cv"'),
        ({"select": "theory"}, 'needs the true model.*"cv"'),
        ({"select": "aic"}, "one of cv, loo, oracle, theory"),
        ({"lam": 0.1, "folds": 3}, "folds applies only"),
        ({"lam": [0.1, 1]}, 'select="cv"'),
        ({"select": "cv", "loss": Huber([1, 2]), "penalty": None}, "16 rows that a fold keeps"),
    ],
)
def test_what_cannot_be_chosen_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        fastsim.fit(*sample(20, 18, seed=8), **{"penalty": Lasso()} | arguments)


def test_awkward_data_still_give_a_choice():
    X, y = sample(30, 12, seed=9)
    X[:, 4], X[:, 5], X[:, 6] = X[:, 0], 7.0, 0.0
    for loss, response in itertools.product([Huber(1.0), Absolute()], [y, 0 * y + 3, y.round()]):
        assert fastsim.fit(X, response, loss, Lasso(), intercept=True, select="cv").converged
    y[3] = np.nan
    with pytest.raises(InputError, match=r"y\[3\] is nan"):
        fastsim.fit(X, y, None, Lasso(), select="cv")
