import itertools
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import Design, Estimator, Huber, InputError, Noise, Ridge, Signal, StudentT, Study
from fastsim.losses import LOSSES
from fastsim.study import differences


def typed(**changes):
    fields = {
        "seed": 1,
        "replications": 1000,
        "design": Design(n=40, p=20, covariance="ar1", rho=0.5),
        "noise": Noise(StudentT(1.5), winsorize=True, scale=np.logspace(0, 2, 3)),
        "estimators": {
            "robust": Estimator(Huber([1.5, 0.5]), Ridge(), lam=np.float64(0.1)),
            "ols": Estimator(),
        },
    }
    return Study(**fields | changes)


@pytest.fixture(autouse=True)
def forget_losses_defined_here():
    known = dict(LOSSES)
    yield
    LOSSES.clear()
    LOSSES.update(known)


def scaled_square(factor):
    class ScaledSquare(fastsim.Loss):
        weight: float

        def value(self, residual):
            return factor * self.weight * residual * residual / 2

        def score(self, residual):
            return factor * self.weight * residual

    return ScaledSquare


def test_typed_objects_and_the_file_are_one_model(read_edited):
    assert typed() == read_edited()


@pytest.mark.parametrize(
    "grid", [range(10, 31, 10), np.array([30, 20, 10]), {10, 20, 30}, pd.Series([10.0, 20, 30])]
)
def test_any_collection_is_a_grid(grid):
    assert Design(n=grid, p=5).n == (10, 20, 30)


def test_spaced_grids_are_clean_and_whole_where_they_must_be():
    design = Design(
        n={"geomspace": [1, 10, 10]}, p=5, covariance="ar1", rho={"linspace": [-0.3, 0.6, 4]}
    )
    assert design.n == (1, 2, 3, 4, 5, 6, 8, 10)
    assert design.rho == (-0.3, 0.0, 0.3, 0.6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Estimator(Huber([1, -1])), "k = -1 is not allowed"),
        (lambda: Estimator(Huber), "an object such as"),
        (lambda: Estimator("huber"), r"Huber\(…\)"),
        (lambda: Estimator(penalty=Ridge()), "lam or lam_tilde is needed"),
        (lambda: Design(n=np.ones((2, 2)), p=2), "whole number"),
        (lambda: Design(n=range(1, 10**12), p=2), "from 1 to 100,000"),
        (lambda: Signal(prior_distance=None), "prior_distance is needed"),
        (lambda: typed(estimators=[Estimator()]), "each with a name"),
        (lambda: typed(estimators={"a": Huber(1)}), "an Estimator"),
        (lambda: typed(noise=StudentT(1.5)), "a Noise"),
        (lambda: typed().with_replications(0), "replications = 0"),
    ],
)
def test_typed_objects_get_the_same_checks(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_cells_run_in_c_order_over_the_axes():
    study = typed(design=Design(n=[80, 40], gamma=0.5, entries=["uniform", "gaussian"]))
    axes = study.axes("robust")
    assert list(axes) == ["n", "entries", "scale", "k"]
    assert [cell.estimator for cell in study.cells] == ["ols"] * 12 + ["robust"] * 24
    points = [tuple(cell.point.values()) for cell in study.cells[12:]]
    assert points == list(itertools.product(*axes.values())) == sorted(points)
    assert all(
        cell.p == cell.n // 2 and cell.loss.k == cell.point["k"] for cell in study.cells[12:]
    )


def test_variance_sets_the_scale_and_lam_tilde_follows_it():
    (cell,) = typed(
        design=Design(n=2000, p=10),
        noise=Noise(StudentT(1.5), winsorize=True, variance=4 * 35.00821),
        estimators={"transfer": Estimator(penalty=Ridge(), lam_tilde=0.5, center="prior")},
    ).cells
    assert (cell.scale, cell.lam, cell.clip) == pytest.approx((2, 70.01642, 2000 ** (1 / 1.5)))
    np.testing.assert_array_equal(cell.center, cell.prior)
    np.testing.assert_array_equal(cell.delta, cell.beta - cell.prior)


def test_winsorising_a_light_tail_clips_nothing_and_says_so():
    study = typed(noise=Noise(StudentT(3), winsorize=True))
    assert study.cells[0].clip == math.inf
    assert "clips nothing" in study.notes[0]
    assert typed().notes == []


def test_a_study_survives_json_and_pickle():
    study = typed(design=Design(n=40, p=2, covariance=[[2, 1], [1, 2]]), record="trace")
    data = json.loads(json.dumps(study.to_data()))
    for copy in (Study.from_data(data, study.covariance_array), pickle.loads(pickle.dumps(study))):
        assert copy == study
        assert [cell.describe() for cell in copy.cells] == [cell.describe() for cell in study.cells]
    with pytest.raises(InputError, match=r"contents of design\.covariance"):
        Study.from_data(data, np.eye(2))


def test_differences_name_what_changed_and_ignore_replications(read_edited):
    before = read_edited().to_data()
    assert differences(before, read_edited("1000", "2000").to_data()) == []
    after = read_edited("0.1", "0.2", "10, 100", "10, 50", "[estimators.ols]", "").to_data()
    assert sorted(differences(before, after)) == [
        "estimators.ols was removed",
        "estimators.robust.lam was 0.1 and is now 0.2",
        "noise.scale lost [100] and gained [50]",
    ]


def test_a_users_loss_is_known_to_study_files_and_identified_by_its_code(read_edited):
    edits = ('"huber"', '"scaled-square"', "k =", "weight =")
    scaled_square(1.0)
    first = read_edited(*edits).to_data()
    scaled_square(1.0)
    assert differences(first, read_edited(*edits).to_data()) == []
    scaled_square(2.0)
    assert differences(first, read_edited(*edits).to_data()) == [
        "the code of estimators.robust.loss has changed"
    ]
    del LOSSES["scaled_square"]
    with pytest.raises(InputError, match="after defining its class"):
        Study.from_data(first)


def test_a_parameter_may_not_shadow_a_key_of_the_study():
    class Shadow(scaled_square(1.0)):
        scale: float

    with pytest.raises(InputError, match="parameter named scale"):
        typed(estimators={"mine": Estimator(Shadow(1.0, 1.0))})
