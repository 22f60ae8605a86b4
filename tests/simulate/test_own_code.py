"""The user's own estimators and data in a study."""

import random
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, SGDRegressor

import fastsim
from fastsim import Data, Design, Estimator, InputError, Noise, Procedure, Sample, StudentT, Study
from fastsim.study import documents

pytestmark = pytest.mark.filterwarnings("ignore:.*first in replication")

MODEL = {"design": Design(30, 8, covariance="ar1", rho=0.5), "noise": Noise(StudentT(3))}


def least_squares(X, y):
    return np.linalg.lstsq(X, y)[0]


def resampled(X, y, share, rng):
    rows = rng.permutation(len(y))[: round(share * len(y))]
    return least_squares(X[rows], y[rows]) + 1e-3 * np.random.rand() * random.random()  # noqa: NPY002


def draw(rng, n, df=3):
    X, beta = rng.exponential(size=(n, 6)), np.array([2.0, 0, -1, 0, 0, 0])
    return Sample(X, X @ beta + X[:, 0] * rng.standard_t(df, n), beta)


def frame(study, path, **options):
    return fastsim.run(study, path, **{"progress": False, "threads": 1} | options).to_frame()


def of(fits, estimator, metric="risk"):
    return fits[fits.estimator == estimator][metric].to_numpy()


@pytest.mark.parametrize("model", [MODEL, {"data": Data(draw, n=[20, 40])}], ids=["model", "data"])
def test_own_estimators_match_the_built_in_ones_whatever_others_do_to_the_data(model, path):
    def vandal(X, y):
        X[:], y[:] = 0, 0
        return np.zeros(X.shape[1])

    estimators = {
        "a vandal": vandal,
        "own ols": least_squares,
        "ols": Estimator(),
        "own lasso": Procedure(Lasso(tol=1e-13, max_iter=10**5), alpha=[0.05, 0.2]),
        "lasso": Estimator(penalty=fastsim.Lasso(), lam=[0.05, 0.2], intercept=True),
    }
    fits = frame(Study(**model, estimators=estimators, replications=20), path)
    assert (fits.status == "converged").all()
    for metric in ("risk", "l1_error", "l2_norm", "noise_energy", "false_positives"):
        for name in ("ols", "lasso"):
            np.testing.assert_allclose(
                of(fits, f"own {name}", metric), of(fits, name, metric), 1e-5
            )
    np.testing.assert_allclose(
        of(fits, "own lasso", "intercept"), of(fits, "lasso", "intercept"), atol=1e-4
    )


@pytest.mark.parametrize("covariance", [None, np.arange(1.0, 7), np.eye(6) + 1], ids=range(3))
def test_the_metrics_of_own_data_are_as_defined(covariance, path):
    data = Data(lambda rng: draw(rng, 25)._replace(covariance=covariance))
    lasso = Estimator(penalty=fastsim.Lasso(), lam=0.3)
    study = Study(data=data, estimators={"a": lasso}, replications=4, record=["coefficients"])
    fit, replay = frame(study, path).iloc[2], fastsim.replay(path, "a", 2)
    X, error = (
        replay.X,
        fastsim.fit(replay.X, replay.y, None, lasso.penalty, 0.3).coef - replay.beta,
    )
    sigma = X.T @ X / 25 if covariance is None else covariance
    sigma = np.diag(sigma) if sigma.ndim == 1 else sigma
    assert fit.risk == pytest.approx(error @ sigma @ error / 6)
    assert fit.l1_error == pytest.approx(np.abs(error).sum())
    assert fit.true_positives == np.count_nonzero(replay.coef[[0, 2]])
    assert fit.false_positives == np.count_nonzero(replay.coef[[1, 3, 4, 5]])
    assert "own data" in fastsim.predict(study).reason[0]


def random_study():
    estimators = {
        "resampled": Procedure(resampled, share=[0.6, 0.9]),
        "sgd": SGDRegressor(max_iter=3, tol=None),
        "flaky": lambda X, y: least_squares(X, y) if y[0] < 3 else 1 / 0,
        "ols": Estimator(),
    }
    return Study(data=Data(draw, n=20), estimators=estimators, replications=30, seed=5)


def test_results_do_not_depend_on_workers_shards_or_extensions(tmp_path):
    np.random.seed(1)  # noqa: NPY002
    plain = frame(random_study(), tmp_path / "plain.h5")
    assert np.random.rand() == np.random.RandomState(1).rand()  # noqa: NPY002
    assert len(set(of(plain, "resampled"))) == 60
    frame(random_study(), tmp_path / "two.h5", replications=7)
    pd.testing.assert_frame_equal(
        frame(random_study(), tmp_path / "two.h5", threads=2), plain, check_exact=True
    )
    shards = [tmp_path / f"{number}.h5" for number in range(2)]
    for number, shard in enumerate(shards):
        frame(random_study(), shard, shard=(number, 2))
    merged = fastsim.merge(shards[::-1], tmp_path / "merged.h5")
    pd.testing.assert_frame_equal(merged.to_frame(), plain, check_exact=True)
    first = plain[plain.status == "failed"].replication.min()
    for store in (merged.store, fastsim.load(tmp_path / "two.h5").store):
        ((name, message),) = store.messages("failure").items()
        assert (name, message.replication) == ("flaky", first)
        assert "1 / 0" in message.text and "ZeroDivisionError" in message.text


SCRIPT = """
import os, sys, time, numpy as np, fastsim
SIZES = {"a": 1.0, "b": 2.0}

def draw(rng):
    X = rng.normal(size=(9, 2))
    return fastsim.Sample(X, rng.normal(size=9), np.zeros(2))

def method(X, y, rng):
    time.sleep(float(os.getenv("PAUSE", 0)))
    return np.linalg.lstsq(X, y)[0] * rng.random() * sum(SIZES[key] for key in {"a", "b"})

study = fastsim.Study(data=fastsim.Data(draw), estimators={"m": method}, replications=60)
"""


def test_a_script_without_a_main_guard_resumes_after_a_kill(tmp_path, monkeypatch):
    script, path = tmp_path / "script.py", tmp_path / "killed.h5"
    script.write_text(SCRIPT + "fastsim.run(study, sys.argv[1], threads=int(sys.argv[2]))")
    monkeypatch.setenv("PAUSE", "0.2")
    with subprocess.Popen([sys.executable, script, path, "2"], stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not (path.exists() and fastsim.load(path).store.completed > 8):
            time.sleep(0.1)
        run.kill()
    assert 8 < fastsim.load(path).store.completed < 60
    monkeypatch.delenv("PAUSE")
    script.write_text("# A comment changes nothing.\n" + script.read_text())
    subprocess.run([sys.executable, script, path, "1"], check=True, capture_output=True)
    exec(SCRIPT, names := {})
    expected = frame(names["study"], tmp_path / "whole.h5")
    pd.testing.assert_frame_equal(fastsim.load(path).to_frame(), expected, check_exact=True)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("[0] * rng", "[0] + rng", "estimators.m.function"),
        ('"b": 2.0', '"b": 2.5', "estimators.m.function"),
        ("np.zeros(2)", "np.ones(2)", "data.function"),
    ],
)
def test_editing_code_or_a_value_that_it_reads_makes_another_study(old, new, named, path):
    exec(SCRIPT, before := {"__name__": "notebook"})
    exec(SCRIPT.replace(old, new), after := {"__name__": "notebook"})
    frame(before["study"], path, replications=3)
    with pytest.raises(InputError, match=f"the code of {named} has changed"):
        frame(after["study"], path)


def test_a_fingerprint_follows_closures_helpers_and_parameters():
    def digest(method):
        study = Study(**MODEL, estimators={"a": method})
        return study.to_data()["estimators"]["a"]["function_fingerprint"]

    def scaled(factor, helper=least_squares):
        return lambda X, y: factor * helper(X, y)

    methods = [scaled(1), scaled(2), scaled(np.ones(8)), scaled(np.arange(8.0))]
    methods += [scaled(1, lambda X, y: X[0]), Lasso(0.1), Lasso(0.2)]
    assert len(set(map(digest, methods))) == len(methods)
    assert digest(scaled(np.ones(8))) == digest(methods[2])
    assert digest(Lasso(0.1).fit(np.eye(2), [1, 2])) == digest(Lasso(0.1))


def test_a_store_replays_its_built_in_cells_without_the_users_code(path, monkeypatch):
    frame(
        Study(**MODEL, estimators={"own": least_squares, "ols": Estimator()}, replications=3), path
    )
    own = fastsim.replay(path, "own", 2)
    monkeypatch.setattr(documents, "_functions", {})
    built_in = fastsim.replay(path, "ols", 2)
    np.testing.assert_array_equal(own.X, built_in.X)
    np.testing.assert_allclose(own.y, built_in.y, rtol=1e-13)
    with pytest.raises(InputError, match='"least_squares" is your own code'):
        fastsim.replay(path, "own", 2)


def test_code_that_cannot_leave_the_process_runs_in_it(path):
    lock = threading.Lock()
    study = Study(**MODEL, estimators={"a": lambda X, y: X[int(lock.locked())]}, replications=6)
    assert (frame(study, path, threads=2).status == "converged").all()


def test_a_warning_is_kept_once(path):
    def worried(X, y):
        warnings.warn("not sure", RuntimeWarning, stacklevel=1)
        return X[0]

    frame(Study(**MODEL, estimators={"a": worried}, replications=9), path)
    assert fastsim.load(path).store.messages("warning") == {"a": (0, "RuntimeWarning: not sure")}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda X, y: {}["key"], "KeyError: 'key'"),
        (lambda X, y: sys.exit(3), "SystemExit: 3"),
        (lambda X, y: None, "it returned None"),
        (lambda X, y: np.linalg.lstsq(X, y), "a tuple of 4 items"),
        (lambda X, y: np.ones(9), r"shape \(9,\) \(leave out any intercept\)"),
        (lambda X, y: 1.0, r"shape \(\)"),
        (lambda X, y: np.ones((2, 4)), r"shape \(2, 4\)"),
        (lambda X, y: X[0] * np.nan, r"\[0\] is nan"),
        (lambda X, y: X[0] * 1j, "real numbers"),
        (lambda X, y: "coefficients", "real numbers"),
        (lambda X, y: {"coef": X[0]}, "real numbers"),
        (type("Forest", (), {"fit": lambda self, X, y: self})(), "no coef_ after fit"),
    ],
)
def test_an_estimator_that_never_works_stops_the_run_and_says_why(method, message, path):
    with pytest.raises(InputError, match=f'(?s)"own" failed in each of its first 5 .*{message}'):
        frame(Study(**MODEL, estimators={"own": method, "ols": Estimator()}), path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s[:3], "returned a tuple; it must return fastsim.Sample"),
        (lambda s: 1 / 0, r"(?s)replication 0\) raised.*ZeroDivisionError"),
        (lambda s: s._replace(X=s.X[0]), r"X has shape \(6,\)"),
        (lambda s: s._replace(y=s.y[1:]), r"y has shape \(11,\)"),
        (lambda s: s._replace(beta=[1, 2]), r"beta has shape \(2,\)"),
        (lambda s: s._replace(y=s.y * np.inf), r"y\[0\] is -?inf"),
        (lambda s: s._replace(covariance=np.eye(2)), "covariance has shape"),
        (lambda s: s._replace(covariance=-np.eye(6)), "not positive semi-definite"),
    ],
)
def test_a_wrong_sample_is_named(change, message, path):
    with pytest.raises(InputError, match=message):
        frame(
            Study(data=Data(lambda rng: change(draw(rng, 12))), estimators={"a": Estimator()}), path
        )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Procedure(resampled), "missing a required argument: 'share'"),
        (lambda: Procedure(least_squares, k=1), "unexpected keyword argument 'k'"),
        (lambda: Procedure(Lasso), r"such as Lasso\(\)"),
        (lambda: Procedure(Lasso(), lam=1), "Lasso has no parameter lam"),
        (lambda: Procedure(resampled, share=[1, "a"]), "a grid of numbers or of words"),
        (lambda: Procedure(resampled, share=[1, 1]), "more than once"),
        (lambda: Data(draw), "missing a required argument: 'n'"),
        (lambda: Study(**MODEL, estimators={"a": 3}), "a function of X and y"),
        (lambda: Study(**MODEL, data=Data(draw, n=9), estimators={"a": Estimator()}), "not both"),
        (
            lambda: Study(**MODEL, estimators={"a": Procedure(lambda X, y, df: X[0], df=[1, 2])}),
            "parameter named df",
        ),
        (
            lambda: Study(data=Data(draw, n=9), estimators={"a": Estimator(center="prior")}),
            "needs a prior",
        ),
    ],
)
def test_code_that_cannot_be_used_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        make()
