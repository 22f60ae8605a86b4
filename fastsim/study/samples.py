"""Drawing one of the user's data sets, and checking what comes back."""

import random
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.errors import InputError
from fastsim.model.arrays import as_numbers, as_vector, require_finite
from fastsim.study.functions import Data, Sample
from fastsim.study.values import located, show

Array = NDArray[np.float64]

_global_generators = threading.RLock()


class DataSet(NamedTuple):
    """A checked `Sample`."""

    X: Array
    y: Array
    beta: Array
    covariance: Array | None

    def quadratic(self, error: Array) -> float:
        """eᵀΣe."""
        if self.covariance is None:
            fitted = self.X @ error
            return float(fitted @ fitted) / len(fitted)
        image = self.covariance * error if self.covariance.ndim == 1 else self.covariance @ error
        if image @ error < -1e-9 * np.abs(image) @ np.abs(error):
            raise InputError("the Sample's covariance is not positive semi-definite")
        return max(float(image @ error), 0.0)

    def covariance_matrix(self) -> Array:
        """Σ as a p × p array."""
        if self.covariance is None:
            return self.X.T @ self.X / len(self.X)
        return np.diag(self.covariance) if self.covariance.ndim == 1 else self.covariance


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Have the process's global generators to oneself, and leave them as they were."""
    with _global_generators:
        states = np.random.get_state(), random.getstate()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(states[0])  # noqa: NPY002
            random.setstate(states[1])


def seed_generators(seed: int, replication: int, purpose: int) -> list[int]:
    """Seed the global generators, which much code uses unasked; return the seed for any other."""
    words = [*divmod(seed, 2**32), replication, purpose]
    np.random.seed(words)  # noqa: NPY002
    # Given the same words, Python's Mersenne Twister would repeat NumPy's numbers.
    random.seed((seed << 40 | replication) << 8 | purpose | 1 << 160)
    return words


def users_traceback(error: BaseException) -> str:
    """The traceback of an exception, from the frame below the one that caught it."""
    frames = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def draw_data_set(data: Data, point: Mapping[str, Any], seed: int, replication: int) -> DataSet:
    """The caller has `borrowed_generators`."""
    rng = np.random.default_rng(seed_generators(seed, replication, 0))
    try:
        sample = data.function(rng, **data.arguments_at(point))
    except Exception as error:
        raise InputError(
            f"{_place(data, point, replication)} raised:\n{users_traceback(error)}"
        ) from error
    try:
        return _checked(sample)
    except InputError:
        with located(_place(data, point, replication)):
            raise


def _place(data: Data, point: Mapping[str, Any], replication: int) -> str:
    at = "".join(f", {key} = {show(point[key])}" for key in data.arguments if key in point)
    return f"{data.name} (replication {replication}{at})"


def _checked(sample: Any) -> DataSet:
    if not isinstance(sample, Sample):
        kind = "None" if sample is None else f"a {type(sample).__name__}"
        raise InputError(f"it returned {kind}; it must return fastsim.Sample(X, y, beta)")
    X = as_numbers("X", sample.X)
    if X.ndim != 2 or not X.size:
        raise InputError(f"X has shape {X.shape}; it must have rows and columns, at least one each")
    n, p = X.shape
    y, beta = as_vector("y", sample.y, n, "row"), as_vector("beta", sample.beta, p, "column")
    covariance = None if sample.covariance is None else as_numbers("covariance", sample.covariance)
    if covariance is not None and covariance.shape not in ((p, p), (p,)):
        raise InputError(
            f"covariance has shape {covariance.shape}; it must be {p} × {p}, {p} variances, or None"
        )
    data_set = DataSet(X, y, beta, covariance)
    for name, array in zip(DataSet._fields, data_set, strict=True):
        require_finite(name, array)
    return data_set
