"""Which matrices are covariances, whatever their units, and which estimators they serve."""

import numpy as np
import pytest

from fastsim import Design, Estimator, InputError, Noise, Study
from fastsim.losses import Huber
from fastsim.model.noise import Gaussian
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge

ROWS = np.random.default_rng(0).standard_normal((4, 6))
A, B, C, D = ROWS
ESTIMATORS = {
    "ols": Estimator(),
    "huber": Estimator(loss=Huber(1.0)),
    "path": Estimator(penalty=Ridge(), lam=[0, 1]),
    "ridge": Estimator(penalty=Ridge(), lam=0.1),
    "net": Estimator(penalty=ElasticNet(0.5), lam=0.1),
    "lasso": Estimator(penalty=Lasso(), lam=0.1),
    "pairs": Estimator(penalty=GroupLasso(2), lam=0.1),
}


def study_of(covariance, name="ridge"):
    design = Design(n=50, p=len(covariance), covariance=covariance)
    return Study(design=design, noise=Noise(Gaussian()), estimators={name: ESTIMATORS[name]})


def gram(*columns):
    return np.array(columns) @ np.array(columns).T


def linkage(p=60):
    """Correlations of more variants than people, some of them repeated."""
    rng = np.random.default_rng(1)
    return np.corrcoef(rng.binomial(2, 0.4, (p // 2, 20))[rng.integers(p // 2, size=p)])


def printed(matrix, form):
    return np.char.mod(form, matrix).astype(float)


@pytest.mark.parametrize(
    ("covariance", "also_refused"),
    [
        (gram(A, B, C, -A), {"lasso"}),
        (gram(A, B, B, A), {"lasso", "pairs"}),
        (gram(A, A, B, C), {"lasso"}),
        (gram(A, B, C, (A - B) / 2), {"lasso"}),
        (gram(A, B, C, A + B - C), {"lasso"}),
        (gram(A, B, C, 2 * A), set()),
        (gram(A, B, C, 0 * D), set()),
        (gram(*ROWS.T), set()),
        (np.array([2.0, 0.0, 1.0]), set()),
    ],
)
def test_a_singular_covariance_serves_exactly_the_unique_fits(covariance, also_refused):
    for name in ESTIMATORS:
        if name in {"ols", "huber", "path"} | also_refused:
            with pytest.raises(InputError, match=f'"{name}": .*singular.*no unique fit.*"ridge"'):
                study_of(covariance, name)
        else:
            study_of(covariance, name)


@pytest.mark.parametrize(
    ("form", "decades", "change"),
    [("%.2f", 0, 0.03), ("%.3f", 0, 3e-3), ("%.6f", 0, 3e-6), ("%.3e", 11, 3e-3)],
)
def test_a_matrix_that_rounding_made_indefinite_is_repaired(form, decades, change):
    units = np.logspace(0, -decades, 60)
    scales = np.outer(units, units)
    given = printed(linkage() * scales, form)
    assert np.linalg.eigvalsh(given / scales)[0] < -1e-7
    study = study_of(given)
    covariance = study.cells[0].covariance
    assert np.abs((covariance.matrix() - given) / scales).max() < change
    assert np.linalg.eigvalsh(covariance.matrix() / scales)[0] > -1e-13
    assert covariance.eigenvalues.min() == 0
    assert "were set to 0" in study.notes[0]
    assert Study.from_data(study.to_data(), study.covariance_array) == study


@pytest.mark.parametrize("small", [1, 1e-10])
@pytest.mark.parametrize(
    "matrix",
    [
        np.array([[1, 0.9, 0.7], [0.9, 1, 0.3], [0.7, 0.3, 1]]),
        np.eye(60) + 0.55 * (np.eye(60, k=1) + np.eye(60, k=-1)),
        printed(linkage() - 0.03 * np.eye(60), "%.3f"),
        linkage() - 1e-4 * np.eye(60),
        np.array([[0, 1e-9], [1e-9, 1]]),
    ],
)
def test_an_indefinite_matrix_is_refused_in_any_units(matrix, small):
    units = np.where(np.arange(len(matrix)) % 2, small, 1)
    with pytest.raises(InputError, match="not positive semi-definite"):
        study_of(matrix * np.outer(units, units))


def test_mixed_units_are_not_mistaken_for_a_singular_matrix():
    assert study_of(gram(A, 1e-11 * B, 1e-4 * C), "ols").cells[0].covariance.rank == 3
    assert study_of(np.array([1, 1e-22]), "ols").cells[0].covariance.rank == 2


def test_computed_eigenvalues_lose_their_rounding():
    covariance = study_of(np.array([-2e-16, 1e-16, 3.0])).cells[0].covariance
    assert covariance.eigenvalues.tolist() == [0, 0, 3]
