"""What `fit` accepts as arrays and arguments, and what it refuses."""

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import Absolute, ElasticNet, Huber, InputError, Lasso, Ridge, Squared
from tests import oracles

rng = np.random.default_rng(3)
X = rng.integers(-5, 6, (24, 4)).astype(float)
Y = X @ [2, 0, -1, 0] + rng.integers(-3, 4, 24)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def with_entry(array, value):
    array = array.astype(type(value))
    array.flat[5] = value
    return array


FORMS = {
    "C order": np.ascontiguousarray,
    "Fortran order": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "big-endian": lambda array: array.astype(">f8"),
    "float32": lambda array: array.astype(np.float32),
    "integers": lambda array: array.astype(np.int8),
    "lists": lambda array: array.tolist(),
    "pandas": lambda array: pd.DataFrame(array) if array.ndim == 2 else pd.Series(array),
    "nullable pandas": lambda array: FORMS["pandas"](array).convert_dtypes(),
}
MODELS = [(Squared(), Lasso()), (Huber(1.5), Ridge()), (Absolute(), ElasticNet(0.5))]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("loss", "penalty"), MODELS, ids=str)
def test_every_form_of_the_arrays_gives_the_fit_and_is_left_unchanged(loss, penalty, form):
    center = np.array([1.0, 0.0, 0.0, -1.0])
    given = [FORMS[form](array.copy()) for array in (X, Y, center)]
    result = fastsim.fit(*given[:2], loss=loss, penalty=penalty, lam=0.2, center=given[2])
    exact = oracles.solve(X, Y, loss, penalty, 0.2, center, start=result.coef)
    assert result.coef.dtype == np.float64
    assert result.coef == pytest.approx(exact, abs=1e-4)
    for after, before in zip(given, (X, Y, center), strict=True):
        np.testing.assert_array_equal(np.asarray(after, dtype=float), before)


def test_the_default_is_least_squares():
    assert fastsim.fit(X, Y).coef == pytest.approx(np.linalg.lstsq(X, Y)[0], abs=1e-6)


REFUSALS = {
    "too few responses": ({"y": Y[:-1]}, "23"),
    "two responses a row": ({"y": np.c_[Y, Y]}, r"\by\b"),
    "three axes": ({"X": X[:, :, None]}, "X"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, "X"),
    "no columns": ({"X": X[:, :0]}, "X"),
    "ragged rows": ({"X": [[1.0, 2.0], [3.0]], "y": [1.0, 2.0]}, "X"),
    "NaN in X": ({"X": with_entry(X, np.nan)}, "X"),
    "NaN in y": ({"y": with_entry(Y, np.nan)}, r"\by\b"),
    "infinity in X": ({"X": with_entry(X, np.inf)}, "X"),
    "infinity in the first column of least squares": (
        {"X": np.c_[with_entry(Y, np.inf), X], "loss": None, "penalty": None, "lam": None},
        "X",
    ),
    "infinity in the centre": ({"center": [np.inf, -np.inf, 0, 0]}, "center"),
    "a missing value": ({"y": pd.Series(with_entry(Y, np.nan)).convert_dtypes()}, r"\by\b"),
    "a masked value": ({"y": np.ma.masked_equal(Y, Y[5])}, r"\by\b"),
    "complex numbers": ({"X": with_entry(X, 1j)}, "X"),
    "a column of words": ({"X": pd.DataFrame(X).assign(site="north")}, "X"),
    "a short centre": ({"center": np.zeros(3)}, "center"),
    "NaN in the centre": ({"center": [0, 0, np.nan, 0]}, "center"),
    "a negative lam": ({"lam": -1}, "lam"),
    "a NaN lam": ({"lam": np.nan}, "lam"),
    "a grid of lam": ({"lam": [0.1, 1]}, "lam"),
    "lam without a penalty": ({"penalty": None}, "penalty"),
    "a loss by name": ({"loss": "huber"}, "loss"),
    "a loss's class": ({"loss": Huber}, "loss"),
    "a penalty by name": ({"penalty": "ridge"}, "penalty"),
    "a negative threshold": ({"loss": Huber(-1)}, r"\bk\b"),
    "a grid of thresholds": ({"loss": Huber([1, 2])}, r"\bk\b"),
    "a ratio above one": ({"penalty": ElasticNet(1.5)}, "l1_ratio"),
    "an unknown solver": ({"solver": "newton"}, "irls"),
    "a wide unpenalised fit": ({"X": X[:3], "y": Y[:3], "lam": 0}, "penalty"),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_bad_input_is_refused_naming_the_cause(fault):
    changes, cause = REFUSALS[fault]
    arguments = {"X": X, "y": Y, "loss": Huber(1.5), "penalty": Ridge(), "lam": 0.1} | changes
    with pytest.raises(InputError, match=cause):
        fastsim.fit(**arguments)
