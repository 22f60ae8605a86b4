"""`select` and concave penalties inside a study."""

import numpy as np
import pytest

import fastsim
from fastsim import Design, Estimator, Huber, InputError, Lasso, Noise, Signal, StudentT, Study
from tests.simulate.runs import run

LAMS = [0.03, 0.1, 0.3, 1.0]
MODEL = {
    "design": Design(40, 30, covariance="ar1", rho=0.5),
    "signal": Signal(beta=[3, 1.5, 0, 0, 2]),
    "noise": Noise(StudentT(1.5), scale=[1, 3]),
}


def tuned(rule, **options):
    return Estimator(Huber([0.7, 4]), Lasso(), LAMS, intercept=True, select=rule, **options)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    estimators = {rule: tuned(rule) for rule in ("cv", "loo", "oracle")} | {
        "fixed": tuned(None),
        "found": Estimator(penalty=fastsim.MCP(), select="cv", center="prior"),
        "adaptive": Estimator(penalty=fastsim.Ridge(), lam_tilde=[0.001, 0.1], select="oracle"),
        "scad": Estimator(Huber(1.5), fastsim.SCAD(), [0, 0.2]),
    }
    study = Study(**MODEL, estimators=estimators, replications=12)
    return fastsim.run(study, tmp_path_factory.mktemp("rules") / "s.h5", progress=False)


def test_a_rule_gives_one_cell_at_each_model_point_with_its_choices(results):
    fits = results.to_frame()
    assert (fits.status == "converged").all()
    counts = fits.groupby("estimator").count()
    assert counts.risk.to_dict() == dict.fromkeys(counts.index, 24) | {"fixed": 192, "scad": 48}
    assert counts.index[counts.chosen_k > 0].tolist() == ["cv", "loo", "oracle"]
    assert set(fits.chosen_lam_tilde.dropna()) <= {0.001, 0.1}
    assert fits[fits.estimator == "found"].lam_position.between(0, 1).all()


def test_a_choice_has_its_candidates_risk_and_the_oracles_is_least(results):
    fits = results.to_frame()
    fixed = fits[fits.estimator == "fixed"].set_index(["scale", "replication", "k", "lam"]).risk
    risks = {}
    for rule in ("cv", "loo", "oracle"):
        own = fits[fits.estimator == rule]
        keys = zip(own.scale, own.replication, own.chosen_k, own.chosen_lam, strict=True)
        risks[rule] = own.risk.to_numpy()
        np.testing.assert_allclose(risks[rule], fixed[list(keys)], rtol=2e-5)
    np.testing.assert_allclose(risks["oracle"], fixed.groupby(level=[0, 1]).min(), rtol=2e-5)
    assert np.all(risks["oracle"] <= np.minimum(risks["cv"], risks["loo"]) * (1 + 1e-7))
    assert np.any(risks["oracle"] < risks["cv"] / 1.1)


def test_a_study_chooses_as_fit_does_from_x_and_y_alone(results):
    for name, arguments in {
        "cv": {"loss": Huber([0.7, 4]), "penalty": Lasso(), "lam": LAMS, "intercept": True},
        "found": {"penalty": fastsim.MCP()},
    }.items():
        replay = fastsim.replay(results, name, 5, {"scale": 3})
        fit = fastsim.fit(replay.X, replay.y, center=replay.center, select="cv", **arguments)
        np.testing.assert_allclose(replay.coef, fit.coef, atol=1e-6)
        assert replay.intercept == pytest.approx(fit.intercept)


def test_a_fit_to_arrays_is_not_converged_once_y_has_lost_the_noise(path):
    model = MODEL | {"signal": Signal(norm=1e9), "noise": Noise(StudentT(5), scale=1e-9)}
    study = Study(
        **model, estimators={"a": Estimator(Huber([1, 2]), select="oracle")}, replications=3
    )
    assert run(study, path).read("status", 0).all()


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (tuned("cv", folds=41), {}, "folds = 41 is more than the 40 rows"),
        (tuned("cv"), {"engine": "lazy"}, 'never forms X, which select = "cv" needs'),
        (tuned("cv", solver="amp"), {}, 'solver = "amp" cannot serve'),
    ],
)
def test_what_a_study_cannot_choose_is_refused(estimator, options, message, path):
    with pytest.raises(InputError, match=message):
        run(Study(**MODEL, estimators={"a": estimator}, **options), path)
    assert not path.exists()
