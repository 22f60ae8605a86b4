"""A given β, the signal-to-noise ratio, and several named noises."""

import pickle

import numpy as np
import pytest

from fastsim import InputError, Study
from fastsim.study import differences

STUDY = """
[design]
n = 50
p = 8
covariance = "equicorrelated"
rho = 0.5
[signal]
beta = [3, 1.5, 0, 0, 2]
intercept = [0, 4]
[noises.normal]
law = "gaussian"
snr = [1, 2]
[noises."one sided"]
law = "contaminated"
fraction = 0.1
outlier_scale = 1
outlier_shift = 10
[estimators.scad]
loss = "huber"
k = [0.7, 1.5]
penalty = "scad"
select = "cv"
[estimators.ols]
"""


def read(tmp_path, old="", new=""):
    path = tmp_path / "study.toml"
    path.write_text(STUDY.replace(old, new))
    return Study.from_toml(path)


def test_each_noise_is_crossed_with_its_own_grids(tmp_path):
    study = read(tmp_path)
    cells = [cell for cell in study.cells if cell.estimator == "ols"]
    assert [tuple(cell.point.values()) for cell in cells] == [
        *((shift, "normal", snr) for shift in (0, 4) for snr in (1, 2)),
        *((shift, "one sided") for shift in (0, 4)),
    ]
    assert len(study.cells) == 12
    assert study.axes("scad") == {
        "true_intercept": (0, 4),
        "noise": ("normal", "one sided"),
        "snr": (1, 2),
    }
    np.testing.assert_array_equal(cells[0].beta, [3, 1.5, 0, 0, 2, 0, 0, 0])
    assert cells[1].variance == pytest.approx((15.25 + 6.5**2) / 2 / 2)


def test_the_study_comes_back_from_its_data(tmp_path):
    study = read(tmp_path)
    assert Study.from_data(study.to_data()) == study == pickle.loads(pickle.dumps(study))
    changed = read(tmp_path, "3, 1.5,", "1.5, 3,").to_data()
    assert differences(study.to_data(), changed) == [
        "signal.beta was [3, 1.5, 0, 0, 2] and is now [1.5, 3, 0, 0, 2]"
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("p = 8", "p = 4", "beta lists 5 coefficients, but the design has p = 4"),
        ("[3, 1.5, 0, 0, 2]", "[[3], [2]]", "one list of coefficients"),
        ("[3, 1.5, 0, 0, 2]", "3", "one list of coefficients"),
        ("[3, 1.5, 0, 0, 2]", '[3, "a"]', "a coefficient of beta"),
        ("[3, 1.5, 0, 0, 2]", "[0]", "gives the noise a variance of 0"),
        ("[signal]", "[signal]\nnorm = 2", "give beta or norm, not both"),
        ("rho = 0.5", "rho = -0.2", "only if it is above -0.143"),
        ("rho = 0.5", "", 'rho is needed with covariance = "equicorrelated"'),
        ("rho = 0.5", "rho = 0.5\nrows_df = 2", "rows_df = 2 is not allowed"),
        ("rho = 0.5", 'rho = 0.5\nrows_df = 3\nentries = "uniform"', 'need entries = "gaussian"'),
        ("snr = [1, 2]", "snr = 1\nscale = 2", "give scale or snr, not both"),
        ("snr = [1, 2]", "snr = 0", "snr = 0 is not allowed"),
        ('"gaussian"', '"student_t"\ndf = 2', "snr needs a finite"),
        ('"gaussian"', '"lognormal"', "sigma is needed"),
        ('"gaussian"', '"lognormal"\nsigma = 0', "sigma = 0 is not allowed"),
        ("[noises.normal]", "[noise]", "not both"),
        ("[noises.normal]", "[noises]", r"put it under \[noises.NAME\]"),
        ('penalty = "scad"', 'penalty = "lasso"\nconcavity = 3', '"scad" or "mcp"'),
        ('penalty = "scad"', 'penalty = "scad"\nconcavity = 2', "must be above 2"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, old, new)
