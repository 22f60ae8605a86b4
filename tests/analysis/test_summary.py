import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from fastsim import Absolute, Estimator, InputError, Lasso, Ridge
from fastsim.analysis.tables import PAGE_WIDTH
from tests.analysis.stores import huber_ridge, results_of, skewed, study_of


def only_row(*arguments, **options):
    (row,) = results_of(*arguments, **options).summary_rows()
    return row


def test_a_row_holds_the_statistics_of_its_cell(tmp_path):
    risk = skewed(0, (2, 500)) * [[1], [100]]
    row = results_of(tmp_path, study_of(scale=[1, 10]), risk, [1, 100]).summary_rows()[1]
    expected = {
        "estimator": "ols",
        "n": 2000,
        "p": 1000,
        "scale": 10,
        "replications": 500,
        "unconverged": 0,
        "mean": risk[1].mean(),
        "mcse": stats.sem(risk[1]),
        "median": np.median(risk[1]),
        "q95": np.quantile(risk[1], 0.95),
        "predicted": 100,
        "floor": 0.001,
        "relative_error": risk[1].mean() / 100 - 1,
        "verdict": "agrees",
        "seconds_per_fit": 1e-3,
        "note": None,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_the_metric_scales_simulation_and_theory_alike(tmp_path):
    risk = skewed(0, 100)
    results = results_of(tmp_path, study_of(), risk)
    for metric, factor, floor in (("prediction_error", 1000, 1), ("l2_error", 2, 3)):
        (row,) = results.summary_rows(metric)
        expected = (factor * risk.mean(), factor, floor)
        assert (row["mean"], row["predicted"], row["floor"]) == pytest.approx(expected)
    with pytest.raises(InputError, match='did you mean "risk"'):
        results.summary("risks")


@pytest.mark.parametrize(
    ("estimator", "df", "missing"),
    [
        (Estimator(), 1.5, {"mean", "mcse"}),
        (Estimator(), 3, {"mcse"}),
        (Estimator(), 5, set()),
        (huber_ridge(), 1.5, set()),
    ],
)
def test_a_moment_that_does_not_exist_is_left_empty(tmp_path, estimator, df, missing):
    row = only_row(tmp_path, study_of({"a": estimator}, df=df, winsorize=False), skewed(0, 200))
    assert {name for name in ("mean", "mcse", "median") if row[name] is None} == missing
    assert (row["verdict"] == "agrees") == (not missing)
    assert ("no finite" in (row["note"] or "")) == bool(missing)


@pytest.mark.parametrize(("outlier", "has_mean"), [(2.0, True), (1e4, False)])
def test_a_robust_fit_loses_its_mean_once_the_sample_shows_it_breaking(tmp_path, outlier, has_mean):
    risk = np.append(skewed(0, 199), outlier)
    row = only_row(tmp_path, study_of({"lad": Estimator(Absolute())}, winsorize=False), risk)
    assert (row["mean"] is not None) == has_mean
    assert has_mean or "outliers break" in row["note"]


def test_an_unconverged_fit_is_counted_kept_and_named(tmp_path):
    risk, status = skewed(0, 100), np.zeros((1, 100), np.uint8)
    status[0, 7] = 1
    row = only_row(tmp_path, study_of(), risk, status=status)
    assert (row["unconverged"], row["verdict"]) == (1, "unconverged")
    assert row["mean"] == pytest.approx(risk.mean())


def test_a_fit_with_no_finite_risk_is_not_dropped(tmp_path):
    risk = np.append(skewed(0, 99), np.nan)
    row = only_row(tmp_path, study_of(), risk, status=3 * np.isnan(risk)[None].astype(np.uint8))
    assert (row["replications"], row["mean"], row["verdict"]) == (100, None, "unconverged")
    assert row["median"] == pytest.approx(np.median(np.nan_to_num(risk, nan=1e9)))


@pytest.mark.parametrize("level", [0.0, 0.001])
def test_a_constant_risk_agrees_with_itself(tmp_path, level):
    study = study_of({"zero": Estimator(penalty=Lasso(), lam=1e6)})
    prediction = {"degrees_of_freedom": 0.0, "energy_mean": 1.0}
    row = only_row(tmp_path, study, np.full(500, level), level * (1 + 1e-7), prediction)
    assert (row["mean"], row["mcse"], row["cv_mcse"], row["verdict"]) == (level, 0, 0, "agrees")


@pytest.mark.parametrize(
    ("sizes", "count", "predicted", "prediction", "verdict"),
    [
        ({}, 5000, 1.06, {}, "disagrees"),
        ({}, 5000, 0.94, {}, "disagrees"),
        ({}, 5000, 0.94, {"relative_se": 0.03}, "agrees"),
        ({"n": 40, "p": 20}, 5000, 0.94, {}, "agrees"),
        ({"n": 40, "p": 20}, 5000, 0.7, {}, "disagrees"),
        ({"n": 100, "p": 90}, 5000, 1.0, {}, "inconclusive"),
        ({"n": 100, "p": 400}, 5000, 1.0, {}, "agrees"),
        ({}, 10, 1.0, {}, "inconclusive"),
        ({}, 500, np.nan, {"reason": "the entries are heavy-tailed"}, "no prediction"),
    ],
)
def test_verdicts(tmp_path, sizes, count, predicted, prediction, verdict):
    row = only_row(tmp_path, study_of(**sizes), skewed(0, count), predicted, prediction)
    assert row["verdict"] == verdict
    assert bool(row["note"]) == (verdict not in ("agrees", "disagrees"))


@pytest.mark.parametrize(
    ("p", "spread", "verdict"),
    [(600, 1.5, "inconclusive"), (600, 0.8, "agrees"), (100, 0.8, "disagrees")],
)
def test_a_wide_lasso_is_allowed_the_bias_that_its_spread_implies(tmp_path, p, spread, verdict):
    study = study_of({"lasso": Estimator(penalty=Lasso(), lam=0.01)}, n=200, p=p)
    risk = skewed(0, 5000) ** spread
    row = only_row(tmp_path, study, risk, risk.mean() / 1.12, {"degrees_of_freedom": 80.0})
    assert row["verdict"] == verdict


@pytest.mark.parametrize(
    ("estimator", "excess", "verdict"),
    [
        (huber_ridge(), 1.2, "inconclusive"),
        (huber_ridge(), 1.4, "disagrees"),
        (huber_ridge(), 0.8, "disagrees"),
        (Estimator(), 1.2, "disagrees"),
    ],
)
def test_a_robust_fit_may_exceed_its_limit_by_its_squared_variation(
    tmp_path, estimator, excess, verdict
):
    row = only_row(tmp_path, study_of({"a": estimator}), skewed(0, 5000), 1 / excess)
    assert row["verdict"] == verdict


def test_the_verdict_allows_for_the_number_of_cells(tmp_path):
    study = study_of({"ridge": Estimator(penalty=Ridge(), lam={"linspace": [1, 2, 500]})})
    summary = results_of(tmp_path, study, skewed(1, (500, 200))).summary()
    assert set(summary.verdict) == {"agrees"}
    assert ((summary.mean_low > 1) | (summary.mean_high < 1)).sum() > 10


def test_a_partial_store_is_summarised_and_says_so(tmp_path):
    risk = skewed(0, 300)
    results = results_of(tmp_path, study_of(), risk, skip=[1])
    (row,) = results.summary_rows()
    assert row["mean"] == pytest.approx(np.delete(risk, range(100, 200)).mean())
    assert results.warnings == ["The store holds 200 of its 300 replications."]
    assert "200 of 300" in repr(results)


def test_an_empty_store_still_has_its_predictions(tmp_path):
    results = results_of(tmp_path, study_of(), skewed(0, 100), skip=[0])
    (row,) = json.loads(results.summary_text(format="json"))
    assert [row[key] for key in ("mean", "median", "predicted")] == [None, None, 1]
    assert "no data" in results.summary_text()
    assert results.summary()["mean"].dtype == float


def test_the_table_fits_a_terminal_and_leads_with_quantiles_where_means_fail(tmp_path):
    estimators = {"least_squares": Estimator(), "huber": huber_ridge(k=[0.5, 1.345], lam=[0.1, 1])}
    study = study_of(estimators, scale=[0.001234, 31622.7], winsorize=False)
    lines = results_of(tmp_path, study, skewed(0, 100) * 1e-5, 1e-5).summary_text().splitlines()
    assert max(map(len, lines)) <= PAGE_WIDTH
    header = lines[2].split()
    assert header.index("median") < header.index("mean")
    assert lines[-1].startswith("[1] The risk has no finite mean")


def test_memory_does_not_grow_with_the_number_of_cells(tmp_path_factory):
    def peak(cells):
        study = study_of(scale=list(range(1, cells + 1)))
        path = tmp_path_factory.mktemp("store")
        results = results_of(path, study, skewed(0, 50_000), block_size=10_000)
        tracemalloc.start()
        results.summary_rows()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(12) < 1.2 * peak(2)


def test_a_summary_imports_nothing_slow(tmp_path):
    results_of(tmp_path, study_of(), skewed(0, 100))
    script = "import sys, fastsim; fastsim.load(sys.argv[1]).summary_text(); print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "run.h5"]
    modules = set(subprocess.check_output(command, text=True).split())
    assert not modules & {"numba", "pandas", "matplotlib", "pyarrow", "jinja2", "scipy.stats"}
