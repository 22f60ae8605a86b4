"""Other programs' paths over λ, each tuned to an accuracy and then timed in five folds."""

import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.linear_model import lasso_path

from bench import measure
from bench.peers import Array

FOLDS = 5
TOLERANCES = tuple(np.geomspace(1e-2, 1e-13, 12))


class Data(NamedTuple):
    """X, with standardised columns since some peers insist on them, y, and the values of λ."""

    X: Array
    y: Array
    lams: Array


class PathPeer(NamedTuple):
    """From data and a tolerance: the slopes at each λ, and the seconds of five-fold selection."""

    name: str
    path: Callable[[Data, float], Array]
    seconds: Callable[[Data, float], float]


def in_r(name: str, folds: int, data: Data, tolerance: float) -> tuple[float, Array]:
    """What `paths.R` returns."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "numbers")
        np.r_[data.X.ravel(order="F"), data.y, data.lams].tofile(file)
        words = [name, *data.X.shape, len(data.lams), folds, tolerance, file]
        command = ["Rscript", str(Path(__file__).with_name("paths.R")), *map(str, words)]
        subprocess.run(command, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        reply = np.fromfile(file)
    return reply[0], reply[1:].reshape(-1, data.X.shape[1])


@cache
def has_r_package(name: str) -> bool:
    """Whether R is installed, with this package."""
    test = ["Rscript", "-e", f"quit(status = !requireNamespace('{name}', quietly = TRUE))"]
    return bool(shutil.which("Rscript")) and not subprocess.run(test, check=False).returncode


def r_peers(name: str) -> list[PathPeer]:
    """The peer, or none if it is not installed."""
    peer = PathPeer(
        f"R {name.partition('_')[0]}",
        lambda *given: in_r(name, 0, *given)[1],
        lambda *given: in_r(name, FOLDS, *given)[0],
    )
    return [peer] * has_r_package(name.partition("_")[0])


def python_peer(name: str, path: Callable[[Data, float], Array], precision: type) -> PathPeer:
    """A path function that fits no intercept, which centring the columns and y stands in for."""

    def centred(data: Data, tolerance: float) -> Array:
        X, y = np.asfortranarray(data.X - data.X.mean(axis=0)), data.y - data.y.mean()
        with warnings.catch_warnings(action="ignore"):
            return path(Data(X, y, data.lams), tolerance)

    def converted(data: Data) -> Data:
        return Data(*(each.astype(precision) for each in data))

    def select(data: Data, tolerance: float) -> None:
        centred(data, tolerance)
        for fold in range(FOLDS):
            out = np.arange(len(data.y)) % FOLDS == fold
            coefs = centred(Data(data.X[~out], data.y[~out], data.lams), tolerance)
            np.abs(data.y[out] - coefs @ data.X[out].T).mean(axis=1)

    return PathPeer(
        f"{name}, {np.dtype(precision)}",
        lambda data, tolerance: centred(converted(data), tolerance),
        lambda data, tolerance: measure.best_seconds(partial(select, converted(data), tolerance)),
    )


def scikit_learn(data: Data, tolerance: float) -> Array:
    """Coordinate descent, entered below its input checks."""
    settings = {"precompute": False, "copy_X": False, "check_input": False, "max_iter": 10**4}
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return lasso_path(data.X, data.y, alphas=data.lams, tol=tolerance, **settings)[1].T


def celer(data: Data, tolerance: float) -> Array:
    """Working sets with dual extrapolation."""
    from celer import celer_path

    return celer_path(data.X, data.y, "lasso", alphas=data.lams, tol=tolerance)[1].T


@cache
def _skglm_model(kind: str) -> tuple[object, object]:
    from skglm import datafits, penalties
    from skglm.utils.jit_compilation import compiled_clone

    huber = datafits.Huber(1.5), penalties.L1(1.0)
    parts = huber if kind == "huber" else (datafits.Quadratic(), penalties.SCAD(1.0, 3.7))
    return compiled_clone(parts[0]), compiled_clone(parts[1])


def skglm(kind: str, data: Data, tolerance: float) -> Array:
    """Accelerated coordinate descent from each fit to the next, entered below its input checks."""
    from skglm.solvers import AndersonCD

    (loss, penalty), (n, p) = _skglm_model(kind), data.X.shape
    solver = AndersonCD(tol=tolerance, fit_intercept=kind == "huber")
    coef, fitted, coefs = np.zeros(p + (kind == "huber")), np.zeros(n), []
    loss.initialize(data.X, data.y)
    for penalty.alpha in data.lams:
        coef = solver._solve(data.X, data.y, loss, penalty, coef, fitted)[0]
        coefs.append(coef[:p].copy())
    return np.array(coefs)


def peers_of(kind: str) -> list[PathPeer]:
    """Those that fit a "lasso", a "huber" or "absolute" lasso, or "scad"."""
    if kind == "lasso":
        paths = {"scikit-learn": scikit_learn, "celer": celer}
        own = [python_peer(*each, kind) for each in paths.items() for kind in (np.float32, float)]
        return own + r_peers("glmnet")
    if kind == "absolute":
        return r_peers("hqreg_absolute")
    own = [python_peer("skglm", partial(skglm, kind), float)]
    return own + r_peers("hqreg_huber" if kind == "huber" else "ncvreg")


def loosest(peer: PathPeer, data: Data, accepts: Callable[[Array], bool]) -> float | None:
    """The largest tolerance at which the whole path is accepted."""
    return next((each for each in TOLERANCES if accepts(peer.path(data, each))), None)
