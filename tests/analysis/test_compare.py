import numpy as np
import pytest
from scipy import stats

from fastsim import Contaminated, Estimator, InputError
from tests.analysis.stores import huber_ridge, results_of, skewed, study_of

PAIR = {"a": huber_ridge(), "b": Estimator()}


def test_pairing_removes_what_the_two_share(tmp_path):
    b = skewed(0, 400)
    a = b * (0.9 + 0.01 * skewed(1, 400))
    (row,) = results_of(tmp_path, study_of(PAIR), [a, b], [1, 2]).compare_rows("a", "b")
    expected = {
        "difference": np.mean(a - b),
        "mcse": stats.sem(a - b),
        "ratio": a.mean() / b.mean(),
        "median_ratio": np.median(a / b),
        "predicted_ratio": 0.5,
        "win_rate": 1,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert row["ratio_high"] - row["ratio_low"] < 0.002


def test_intervals_cover_the_true_difference_and_ratio(tmp_path):
    count = 1000
    shared = skewed(2, (count, 100))
    risk = np.concatenate([3 * shared * skewed(3, shared.shape), shared * skewed(4, shared.shape)])
    study = study_of(PAIR, scale=list(range(1, count + 1)))
    table = results_of(tmp_path, study, risk).compare("a", "b")
    low, high = stats.binom.interval(1 - 1e-4, count, 0.95)

    def hits(name, truth):
        return ((table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])).sum()

    for name, truth in (("difference", 2), ("ratio", 3), ("median_ratio", 3)):
        assert low <= hits(name, truth) <= high
        assert hits(name, 1.1 * truth) < low


def test_equal_grids_are_matched_and_others_crossed(tmp_path):
    estimators = {"a": huber_ridge([1, 2], [0.1, 0.2]), "b": huber_ridge([1, 2], [0.1, 0.3, 0.5])}
    study = study_of(estimators, scale=[1, 10])
    levels = np.array([[cell.scale * cell.loss.k * cell.lam] for cell in study.cells])
    table = results_of(tmp_path, study, levels * skewed(0, 30)).compare("a", "b")
    assert list(table)[:8] == ["estimator", "versus", "n", "p", "scale", "k", "lam_a", "lam_b"]
    assert len(table) == 2 * 2 * 2 * 3
    np.testing.assert_allclose(table.ratio, table.lam_a / table.lam_b)


def test_medians_remain_where_one_has_no_mean(tmp_path):
    results = results_of(tmp_path, study_of(PAIR, winsorize=False), skewed(0, (2, 100)))
    (row,) = results.compare_rows("a", "b")
    assert row["difference"] is row["ratio"] is row["mean_b"] is None
    assert row["median_ratio_low"] < row["median_ratio"] < row["median_ratio_high"]
    assert "median_ratio" in results.compare_text("a", "b")
    assert row["note"].startswith("For b, the risk has no finite mean")


def test_cells_that_saw_different_designs_lose_only_the_statistics_of_pairs(tmp_path_factory):
    def compared(shared_design, b="b"):
        folder, risk = tmp_path_factory.mktemp("store"), skewed(0, (2, 200))
        results = results_of(folder, study_of(PAIR), risk, shared_design=shared_design)
        return results.compare_rows("a", b)[0]

    paired, apart = compared(True), compared(False)
    changed = {name for name in paired if paired[name] != apart[name]} - {"note"}
    assert changed == {"win_rate", *(name for name in paired if name.startswith("median_"))}
    assert {apart[name] for name in changed} == {None}
    assert "paired = false" in apart["note"]
    assert compared(False, b="a")["win_rate"] == 0.5


def test_outliers_that_a_mean_can_ignore_may_still_decide_a_close_comparison(tmp_path):
    # They add 1% to the risk of b: far less than its standard error, far more than the pairs'.
    b = skewed(0, 100) / 999
    study = study_of(PAIR, law=Contaminated(1e-8, 1000))
    results = results_of(tmp_path, study, [b * (0.999 + 0.001 * skewed(1, 100)), b], 1 / 999)
    assert all(row["mcse"] for row in results.summary_rows())
    (row,) = results.compare_rows("a", "b")
    assert row["mcse"] is row["difference_high"] is row["ratio_high"] is None
    assert row["replications_needed"] > 1 / (2000 * 1e-8)
    assert "large noise draws" in row["note"]


def test_two_exact_fits_tie(tmp_path):
    (row,) = results_of(tmp_path, study_of(PAIR), np.zeros(30), 0).compare_rows("a", "b")
    assert [row[key] for key in ("difference", "ratio", "median_ratio")] == [0, None, 1]
    assert row["win_rate"] == 0.5


def test_an_empty_store_compares_to_nothing(tmp_path):
    results = results_of(tmp_path, study_of(PAIR), np.ones(30), skip=[0])
    assert results.compare_rows("a", "b")[0]["difference"] is None
    assert "replications = 0" in results.compare_text("a", "b")


def test_a_misspelt_estimator_is_named(tmp_path):
    results = results_of(tmp_path, study_of({"huber": huber_ridge()}), np.ones(30))
    with pytest.raises(InputError, match='did you mean "huber"'):
        results.compare("huber", "hubber")
