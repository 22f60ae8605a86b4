"""Users' estimators and data, tuned estimators and named noises, on given numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fastsim import (
    Absolute,
    Contaminated,
    Design,
    Estimator,
    Gaussian,
    Huber,
    Lasso,
    Noise,
    Procedure,
    StudentT,
    Study,
)
from fastsim.simulate.stopping import worst_precision
from tests.analysis.stores import results_of, skewed, study_of

RUNS = 100
NEARLY_ONE = list(1 + 1e-12 * np.arange(RUNS))


def mine(X, y, **arguments):
    raise AssertionError("reading a store must not call this")


@pytest.mark.parametrize(("power", "printed"), [(1, False), (0, True)], ids=["lstsq", "robust"])
def test_a_users_estimator_has_a_mean_only_if_it_resists_the_outliers(tmp_path, power, printed):
    energy = np.mean(np.random.default_rng(0).standard_t(1.5, (RUNS, 60, 30)) ** 2, axis=2)
    study = study_of({"a": mine}, n=30, p=10, winsorize=False, scale=NEARLY_ONE)
    risk = skewed(1, energy.shape) * energy**power
    results = results_of(tmp_path, study, risk, np.nan, noise_energy=energy)
    table = results.summary()
    # At most 3% of such samples may be misjudged.
    assert (table["mean"].notna() != printed).sum() <= stats.binom.isf(1e-4, RUNS, 0.03)
    assert printed or table.mcse.isna().all()
    assert printed or "may have no finite mean" in worst_precision(results.store, 60).obstacle


@pytest.mark.parametrize(
    ("df", "metric", "missing"),
    [
        (1.5, "risk", {"mean", "mcse"}),
        (1.5, "l2_norm", {"mcse"}),
        (0.9, "l2_norm", {"mean", "mcse"}),
        (3.9, "l2_error", {"mcse"}),
        (3.9, "l2_norm", set()),
        (1.5, "intercept", {"mcse"}),
        (0.9, "false_positives", set()),
    ],
)
def test_the_moments_that_exist_depend_on_the_metric(tmp_path, df, metric, missing):
    lasso = Estimator(penalty=Lasso(), lam=1e-3, intercept=True)
    study = study_of({"a": lasso}, n=40, p=10, df=df, winsorize=False)
    counts = np.random.default_rng(0).poisson(4, (1, 500)).astype(float)
    fields = {"intercept": counts, "false_positives": counts}
    (row,) = results_of(tmp_path, study, skewed(0, 500) / 15, **fields).summary_rows(metric)
    assert {name for name in ("mean", "mcse") if row[name] is None} == missing


@pytest.mark.parametrize(("rule", "has_mean"), [("cv", False), ("oracle", True)])
def test_only_the_oracle_keeps_a_lasso_bounded(tmp_path, rule, has_mean):
    study = study_of({"a": Estimator(penalty=Lasso(), select=rule)}, n=40, p=10, winsorize=False)
    (row,) = results_of(tmp_path, study, skewed(0, 200), np.nan).summary_rows()
    assert (row["mean"] is not None) == has_mean


@pytest.mark.parametrize(("rows_df", "printed"), [(None, True), (3, False)])
def test_one_long_row_can_break_a_robust_fit(tmp_path, rows_df, printed):
    study = Study(
        design=Design(n=60, p=5, rows_df=rows_df),
        noise=Noise(Contaminated(1e-3, 1e4)),
        estimators={"a": Estimator(Absolute())},
    )
    (row,) = results_of(tmp_path, study, skewed(0, 200) / 30, 1 / 30).summary_rows()
    assert (row["mcse"] is not None) == printed


def test_the_interval_of_a_count_covers_when_the_sample_never_varies(tmp_path):
    study = study_of({"a": Estimator(penalty=Lasso(), lam=0.1)}, law=Gaussian(), scale=NEARLY_ONE)
    found = 3.0 - (np.random.default_rng(0).random((RUNS, 100)) < 0.01)
    results = results_of(tmp_path, study, skewed(0, 100), true_positives=found)
    table = results.summary("true_positives")
    assert (table.mcse == 0).sum() > RUNS / 5
    covers = (table.mean_low <= 2.99) & (table.mean_high >= 2.99)
    assert (~covers).sum() <= stats.binom.isf(1e-4, RUNS, 0.05)


def test_failed_fits_are_counted_as_the_worst_and_never_averaged(tmp_path):
    failed = np.arange(100) < [[30], [0]]
    values = np.where(failed, np.nan, np.arange(100.0))
    fields = {"status": (4 * failed).astype(np.uint8), "true_positives": values}
    results = results_of(tmp_path, study_of({"a": mine, "b": mine}), values, np.nan, **fields)
    for metric, median in (("risk", 79.5), ("true_positives", 49.5)):
        row = results.summary_rows(metric)[0]
        assert (row["failed"], row["unconverged"], row["verdict"]) == (30, 0, "failed")
        assert (row["mean"], row["median"]) == (None, median)
        (pair,) = results.compare_rows("a", "b", metric)
        assert (pair["failed"], pair["difference"], pair["win_rate"]) == (30, None, 0.35)


@pytest.mark.parametrize(("position", "k", "edges"), [(0.5, 1.5, []), (1, 4, ["k", "lam"])])
def test_the_summary_tells_of_choices_on_a_grids_edge(tmp_path, position, k, edges):
    tuned = Estimator(Huber([0.7, 1.5, 4]), Lasso(), select="cv")
    fields = {"lam_position": np.full((1, 50), position), "chosen_k": np.full((1, 50), k)}
    results = results_of(tmp_path, study_of({"a": tuned}), skewed(0, 50), np.nan, **fields)
    note = results.summary_rows()[0]["note"] or ""
    assert [key for key in ("k", "lam") if f"chosen {key} is often on the edge" in note] == edges
    assert results.summary_rows("chosen_k")[0]["median"] == k


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    """Noises that sweep different keys, and a key that takes both words and numbers."""
    noises = {"=t": Noise(StudentT([5, 9])), "normal": Noise(Gaussian(), scale=[1, 2, 3])}
    own = {"a": Procedure(mine, ratio=["+x", "y"]), "b": Procedure(mine, ratio=[1, 2], on=[True])}
    study = study_of(own | {"ols": Estimator()}, noise=noises)
    levels = 1.0 + np.arange(len(study.cells))
    return results_of(tmp_path_factory.mktemp("ragged"), study, np.outer(levels, [1, 1]))


def test_arrays_leave_empty_what_no_noise_sweeps(ragged):
    risk = ragged.to_xarray("ols").risk.sel(replication=0)
    for row in ragged.summary().query("estimator == 'ols'").itertuples():
        assert risk.sel(noise=row.noise, df=row.df, scale=row.scale) == row.median
    assert risk.count() == 5


def test_cells_are_compared_within_their_own_noise(ragged):
    table = ragged.compare("a", "ols")
    means = ragged.summary().query("estimator == 'ols'")["median"]
    assert list(table.mean_b) == list(np.repeat(means, 2))
    assert list(table.ratio_a[:2]) == ["+x", "y"]


def test_users_words_stay_text_in_an_export(ragged, tmp_path):
    ragged.export(tmp_path / "fits.csv")
    frame = pd.read_csv(tmp_path / "fits.csv")
    assert set(frame.noise) == {"'=t", "normal"}
    assert set(frame.ratio.dropna()) == {"'+x", "y", "1", "2"}


def test_a_plot_across_noises_shows_each_ones_grid_and_says_what_it_leaves_out(ragged):
    (axes,) = ragged.plot(x="noise", estimators=["b", "ols"], at={"on": "true"}).axes
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert labels == ["=t\ndf = 5", "=t\ndf = 9", *(f"normal\nscale = {s}" for s in (1, 2, 3))]
    assert "scale is not swept: the noise =t" in ragged.plot(x="scale").get_suptitle()
