"""Intervals are printed where they cover, and withheld where rare events would make them miss."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from fastsim import Absolute, Contaminated, Estimator, Gaussian, Huber, Lasso, Ridge, StudentT
from fastsim.theory.extremes import break_chances, largest_draw
from tests.analysis.stores import huber_ridge, results_of, skewed, study_of

RUNS = 300


def least_squares_runs(folder, law, draw, variance, count, n=30, p=10):
    """Summaries of `RUNS` samples from the exact law of the risk, and its exact mean.

    Each run is a cell of one store, at a noise scale that is 1 to nine digits.
    """
    generator, shape = np.random.default_rng(0), (RUNS, count)
    energy = np.array([np.mean(draw(generator, (count, n)) ** 2, axis=1) for _ in range(RUNS)])
    share = generator.beta(p / 2, (n - p) / 2, shape) / generator.chisquare(n - p + 1, shape)
    study = study_of(n=n, p=p, law=law, scale=list(1 + 1e-12 * np.arange(RUNS)))
    truth = variance / (n - p - 1)
    risk, prediction = n * energy * share / p, {"energy_mean": variance}
    return results_of(folder, study, risk, truth, prediction, noise_energy=energy).summary(), truth


def contaminated(fraction, size):
    def draw(generator, shape):
        scales = np.where(generator.random(shape) < fraction, size, 1)
        return scales * generator.normal(size=shape)

    return Contaminated(fraction, size), draw, 1 - fraction + fraction * size**2


def winsorised_student():
    clip = 30 ** (1 / 1.5)
    variance, _ = integrate.quad(lambda t: 4 * t * stats.t.sf(t, 1.5), 0, clip)
    return StudentT(1.5), lambda rng, shape: rng.standard_t(1.5, shape).clip(-clip, clip), variance


@pytest.mark.parametrize(
    ("noise", "count", "printed"),
    [
        (contaminated(0, 1), 20, True),
        (contaminated(0.1, 10), 100, True),
        (winsorised_student(), 200, True),
        (contaminated(1e-3, 100), 100, False),
        (contaminated(1e-5, 1000), 200, False),
        # Too small to matter, though just as rare.
        (contaminated(1e-5, 10), 200, True),
    ],
)
def test_an_interval_covers_or_is_withheld(tmp_path, noise, count, printed):
    table, truth = least_squares_runs(tmp_path, *noise, count)
    for name in ("mean", "cv_mean"):
        misses = (table[f"{name}_low"] > truth) | (table[f"{name}_high"] < truth)
        assert misses.sum() <= stats.binom.isf(1e-4, RUNS, 0.06)
        assert table[f"{name}_low"].notna().mean() == pytest.approx(float(printed), abs=0.1)
    assert not (table.verdict == "disagrees").any()
    assert (table.mcse.isna() == table.replications_needed.notna()).all()
    if printed:
        assert (table.mean_high - table.mean_low).median() < 10 * table["mean"].std()


def test_the_replications_that_a_note_asks_for_are_enough(tmp_path_factory):
    noise = contaminated(0.01, 30)
    few, _ = least_squares_runs(tmp_path_factory.mktemp("few"), *noise, 20)
    needed = int(few.replications_needed.max())
    assert few.note.str.contains(f"about {needed:,} replications").any()
    enough, truth = least_squares_runs(tmp_path_factory.mktemp("enough"), *noise, needed)
    assert enough.mean_low.notna().mean() > 0.9
    misses = (enough.mean_low > truth) | (enough.mean_high < truth)
    assert misses.sum() <= stats.binom.isf(1e-4, RUNS, 0.06)


RARE = {"law": Contaminated(1e-5, 1e4)}


@pytest.mark.parametrize(
    ("estimator", "model", "cause"),
    [
        (Estimator(), RARE, "large noise draws"),
        (Estimator(penalty=Lasso(), lam=0.5), RARE, "large noise draws"),
        (Estimator(Huber(1e5)), RARE, "large noise draws"),
        (Estimator(Huber(1.5)), RARE, None),
        (Estimator(penalty=Ridge(), lam=1e6), RARE, None),
        (Estimator(Absolute()), RARE | {"p": 90}, "break the fit"),
        (huber_ridge(lam=1e-9), RARE | {"p": 90}, "break the fit"),
        (huber_ridge(lam=1), RARE | {"p": 90}, None),
        (Estimator(), {"law": Gaussian(), "p": 96}, "Rare designs"),
    ],
)
def test_the_model_speaks_for_a_sample_that_looks_harmless(tmp_path, estimator, model, cause):
    study = study_of({"a": estimator}, **{"n": 100, "p": 20} | model)
    level = 1 / (100 - study.cells[0].p)
    (row,) = results_of(tmp_path, study, level * skewed(0, 20), level).summary_rows()
    assert (row["mcse"] is None) == bool(cause)
    assert not cause or (cause in row["note"] and row["verdict"] == "inconclusive")


@pytest.mark.parametrize(("largest", "printed"), [(3, True), (8, False)])
def test_with_no_noise_model_the_sample_must_meet_cochrans_rule(tmp_path, largest, printed):
    risk = np.append(skewed(0, 199), largest)
    assert (25 * stats.skew(risk) ** 2 < 200) == printed
    results = results_of(tmp_path, study_of(), risk)
    for key in ("law", "df", "tail_index", "winsorized", "scale", "variance"):
        del results.store.cells[0].description[key]
    assert (results.summary_rows()[0]["mcse"] is not None) == printed


def test_the_largest_draw_has_its_exact_mean():
    sizes, masses = largest_draw(StudentT(3), 50)
    exact, _ = integrate.quad(lambda t: 1 - (1 - 2 * stats.t.sf(t, 3)) ** 50, 0, np.inf)
    assert sizes @ masses == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(("n", "p", "outliers"), [(20, 15, 1), (30, 10, 7)])
def test_the_chance_of_a_break_is_that_of_the_linear_program(n, p, outliers):
    """A fit withstands outliers if scores within ±1 on the other rows can cancel their pull."""

    def breaks(design):
        pull, others = design[:outliers].sum(axis=0), design[outliers:].T
        found = optimize.linprog(np.zeros(n - outliers), A_eq=others, b_eq=pull, bounds=(-1, 1))
        return not found.success

    count = sum(map(breaks, np.random.default_rng(0).normal(size=(200, n, p))))
    (chance,) = break_chances(np.array([outliers]), n, p, 0.0, 1.0)
    assert stats.binom.ppf(1e-4, 200, chance / 1.5) <= count
    assert count <= stats.binom.isf(1e-4, 200, chance * 1.5)
