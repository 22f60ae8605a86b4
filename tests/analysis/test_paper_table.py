import json
import re

import numpy as np
import pytest
from scipy import stats

from fastsim import Estimator, Gaussian, InputError, Lasso, Noise, StudentT
from fastsim.analysis.rounding import round_column
from fastsim.analysis.tables import PAGE_WIDTH
from tests.analysis.stores import HOSTILE_NAMES, huber_ridge, results_of, skewed, study_of

DRAWS = skewed(0, 200)
NOISES = {"heavy": Noise(StudentT(1.5)), "normal": Noise(Gaussian())}


def two_by_two(tmp_path, levels, **fields):
    """Huber and least squares, each under the heavy and then the normal noise."""
    study = study_of({"huber": huber_ridge(), "ols": Estimator()}, noise=NOISES)
    return results_of(tmp_path, study, np.outer(levels, DRAWS), **fields)


def test_entries_are_means_or_marked_medians_and_the_best_is_bold(tmp_path):
    results = two_by_two(tmp_path, [1, 3, 40, 2])
    frame = results.table("risk")
    assert list(frame.statistic) == ["mean", "mean", "median", "mean"]
    assert list(frame.best) == [True, False, False, True]
    means = np.array([1, 3, np.nan, 2]) * DRAWS.mean()
    np.testing.assert_allclose(frame.estimate, np.nan_to_num(means, nan=40 * np.median(DRAWS)))
    assert frame.standard_error[1] == pytest.approx(3 * stats.sem(DRAWS))
    assert json.loads(results.table_text("risk", "json"))[1]["estimate"] == frame.estimate[1]
    lines = results.table_text("risk", "latex").splitlines()
    assert r" & heavy & normal \\" in lines
    assert re.fullmatch(r"huber & \\textbf\{[\d.]+ \([\d.]+\)\} & [\d.]+ \([\d.]+\) \\\\", lines[6])
    assert re.fullmatch(r"ols & [\d. ()]+\\rlap\{\$\^\\dagger\$\} & \\textbf.*", lines[7])
    assert any(r"$^\dagger$ Median" in line for line in lines)


@pytest.mark.parametrize(("level", "best"), [(1.03, [True, False]), (0.5, [False, False])])
def test_a_median_is_never_ranked_against_a_mean(tmp_path, level, best):
    heavy = two_by_two(tmp_path, [1, 1, level, 1]).table("risk").query("noise == 'heavy'")
    assert heavy.estimate.is_monotonic_decreasing
    assert list(heavy.best) == best


def test_the_error_of_a_median_is_its_spread_over_runs(tmp_path):
    runs = 200
    study = study_of(scale=list(range(1, runs + 1)), winsorize=False)
    frame = results_of(tmp_path, study, skewed(1, (runs, 200))).table("risk")
    ratio = frame.estimate.var() / (frame.standard_error**2).mean()
    assert stats.chi2.ppf(1e-4, runs - 1) < ratio * (runs - 1) < stats.chi2.isf(1e-4, runs - 1)


def test_which_way_is_better_depends_on_the_metric(tmp_path):
    lasso = Estimator(penalty=Lasso(), lam=[0.1, 1], intercept=True)
    counts = np.random.default_rng(0).poisson([[8], [4]], (2, 200)).astype(float)
    fields = dict.fromkeys(["true_positives", "false_positives", "intercept"], counts)
    results = results_of(tmp_path, study_of({"a": lasso}, law=Gaussian()), DRAWS, **fields)
    best = results.table([*fields, "risk"]).groupby("metric", sort=False).best.agg(list)
    assert list(best) == [[True, False], [False, True], [False, False], [False, False]]
    defaults = ["prediction_error", "l2_norm", "true_positives", "false_positives"]
    assert list(results.table().metric[:4]) == defaults
    with pytest.raises(InputError, match="holds no l1_error"):
        results.table("l1_error")


def test_unconverged_and_failed_fits_are_marked_and_counted(tmp_path):
    status = np.zeros((4, 200), np.uint8)
    status[0, :2], status[3, :3] = 1, 4
    text = two_by_two(tmp_path, [1, 3, 40, 2], status=status).table_text("risk")
    huber, ols = (line for line in text.splitlines() if line.startswith(("huber", "ols")))
    assert ("‡" in huber, "§" in huber, "‡" in ols, "†§" in ols) == (True, False, False, True)
    assert "did not converge: 2 of huber" in text
    assert "worst: 3 of ols" in text


def test_a_lone_estimator_has_its_longest_grid_down_the_side(tmp_path):
    noise = Noise(StudentT([5, 9]), scale=[1, 2, 3])
    study = study_of({"huber": huber_ridge()}, noise=noise)
    levels = [cell.point["df"] * cell.point["scale"] for cell in study.cells]
    results = results_of(tmp_path, study, np.outer(levels, np.ones(50)))
    _, heading, _, *rows = results.table_text("risk").split("\n\n")[0].splitlines()
    assert heading.split() == ["df", "=", "5", "df", "=", "9"]
    numbers = [[float(x) for x in re.findall(r" ([\d.]+)", row)] for row in rows]
    assert numbers == [[scale, 5 * scale, 9 * scale] for scale in (1, 2, 3)]
    assert results.summary_text("L2_error").startswith("metric = l2_error, n = ")


def test_a_wide_table_continues_underneath_and_names_stay_text(tmp_path):
    noises = dict.fromkeys(HOSTILE_NAMES, Noise(Gaussian(), scale=[1, 2, 3]))
    results = results_of(
        tmp_path, study_of({"a&b": Estimator(), "c": Estimator()}, noise=noises), DRAWS
    )
    text, latex = (results.table_text("risk", format) for format in ("table", "latex"))
    assert max(map(len, text.splitlines())) <= PAGE_WIDTH
    assert text.count("scale = ") == latex.count("scale = ") == 18
    assert r"\input" not in latex
    rows = [line for line in latex.splitlines() if line.endswith(r"\\") and "multicol" not in line]
    assert len({len(re.findall(r"(?<!\\)&", row)) for row in rows}) == 1


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([(0.12345, 0.0123), (1.2, 0.0456)], [("0.12", "0.01", 0), ("1.20", "0.05", 0)]),
        ([(191512.0, 5781.0)], [("192000", "6000", 0)]),
        ([(-1.2341e-7, 2.1e-9)], [("-1.234", "0.021", -7)]),
        ([(3.0, 0.0), (2.91, 0.05)], [("3.00", "0.00", 0), ("2.91", "0.05", 0)]),
        ([(0.0, 0.0), (1.23456, None)], [("0.00", "0.00", 0), ("1.23", "", 0)]),
        ([(1.23456789, 1e-12)], [("1.23457", "0.00000", 0)]),
    ],
)
def test_digits_follow_the_error(pairs, expected):
    assert round_column(pairs) == expected
