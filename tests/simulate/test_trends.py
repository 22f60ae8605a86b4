"""Along a fine grid, a fit starts where the last three point."""

import numpy as np
import pytest

from fastsim import Design, Estimator, Huber, Noise, Ridge, StudentT, Study
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from tests.replays import audit, chains_in, failures

LAMS = [3, 2.5, 1.9, 1.6, 1.2, 0.9, 0.8, 0.1, 0.09, 0.08]


def study_of(engine):
    estimators = {"a": Estimator(Huber(1.5), Ridge(), LAMS, intercept=True)}
    return Study(
        design=Design(200, 80), noise=Noise(StudentT(3)), estimators=estimators, engine=engine
    )


def test_a_trend_is_exact_for_a_parabola_and_stops_at_a_gap():
    (chain,) = chains_in(plan_study(study_of("lazy")))
    values = np.polyval([0.7, -2, 1], np.log(LAMS))
    for k in range(3, 7):
        moves = values[k - 1] - values[k - 2], values[k - 2] - values[k - 3]
        assert values[k - 1] + np.dot(chain.trends[k - 1], moves) == pytest.approx(values[k])
    assert chain.trends[6] == (0, 0)


@pytest.mark.parametrize("engine", ["lazy", "dense"])
def test_fits_along_a_trend_are_accurate_and_take_fewer_iterations(engine):
    study = study_of(engine)
    assert failures(audit(Simulator(study), study.cells, 2), study.tol) == []
    plain = plan_study(study)
    plain.batches[0].chains[:] = [chain._replace(trends=()) for chain in chains_in(plain)]
    steps = [
        Simulator(study, plan).run(0, 20).columns["iterations"].sum() for plan in (None, plain)
    ]
    assert steps[0] < 0.9 * steps[1]
