"""A few risks of each route, which may change only along with `DRAWS_VERSION`.

After raising it, write the table again with `python -m tests.simulate.test_pinned_risks`.
"""

import csv
from pathlib import Path

import numpy as np
import pytest

from fastsim import Absolute, Huber, Lasso, Ridge, Squared, StudentT
from fastsim.simulate.plan import DRAWS_VERSION
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Study
from tests.replays import chains_in

TABLE = Path(__file__).with_name("pinned_risks.csv")
# Other processors round differently, while other draws move a risk by several percent.
TOLERANCE = 1e-3
REPLICATIONS = 3
HUBER, RIDGE = Estimator(Huber(1.5), Ridge(), 0.3), Estimator(Squared(), Ridge(), 0.3)
LASSO = Estimator(Huber(1.5), Lasso(), 0.1)
SWEEP = Estimator(Squared(), Ridge(), list(np.geomspace(0.3, 100, 30)))


def study_of(engine, *estimators, scale=1, entries="gaussian"):
    return Study(
        design=Design(n=300, p=100, covariance="ar1", rho=0.5, entries=entries),
        noise=Noise(StudentT(1.5), winsorize=True, scale=scale),
        estimators={f"e{place}": each for place, each in enumerate(estimators)},
        engine=engine,
        seed=1,
    )


STUDIES = {
    "lazy cg": study_of("lazy", Estimator(Huber(1.5), Ridge(), 0.3, solver="cg")),
    "lazy amp": study_of("lazy", Estimator(Huber(1.5), Lasso(), 0.1, solver="amp")),
    "lazy kinked": study_of("lazy", Estimator(Absolute(), Ridge(), 0.3)),
    "lazy intercept": study_of("lazy", Estimator(Huber(1.5), Ridge(), 0.3, intercept=True)),
    "lazy triangular": study_of("lazy", Estimator()),
    "lazy linear chain": study_of("lazy", RIDGE, scale=[1, 3, 10]),
    "lazy family": study_of("lazy", SWEEP),
    "lazy paired": study_of("lazy", HUBER, LASSO),
    "lazy warm": study_of("lazy", Estimator(Huber(1.5), Ridge(), [0.3, 1])),
    "dense gaussian": study_of("dense", HUBER),
    "dense rademacher": study_of("dense", LASSO, entries="rademacher"),
    "dense uniform": study_of("dense", RIDGE, entries="uniform"),
}


def risks_of(study):
    """Those of the cell that is fitted last, on which every earlier fit has left its mark."""
    simulator = Simulator(study)
    last = chains_in(simulator.plan)[-1].cells[-1]
    return simulator.run(0, REPLICATIONS).columns["risk"][last].tolist()


@pytest.mark.parametrize("route", STUDIES)
def test_the_draws_are_those_of_this_version(route):
    with TABLE.open(newline="") as file:
        version, *risks = {name: row for name, *row in csv.reader(file)}[route]
    assert int(version) == DRAWS_VERSION, "write the table again"
    pinned = pytest.approx(list(map(float, risks)), rel=TOLERANCE)
    assert risks_of(STUDIES[route]) == pinned, "the draws have changed, so raise DRAWS_VERSION"


def test_the_studies_take_the_routes_that_they_are_named_for():
    plans = {route: Simulator(study).plan for route, study in STUDIES.items()}
    assert all(route.startswith(plan.routes[0].engine) for route, plan in plans.items())
    assert plans["lazy triangular"].batches[0].form.triangular
    assert chains_in(plans["lazy linear chain"])[-1].linear
    assert chains_in(plans["lazy family"])[0].spaces
    assert len(plans["lazy paired"].batches) == 1


if __name__ == "__main__":
    lines = [["route", "draws_version", *(f"risk_{number}" for number in range(REPLICATIONS))]]
    for name, each in STUDIES.items():
        lines.append([name, str(DRAWS_VERSION), *(f"{risk:.7g}" for risk in risks_of(each))])
    TABLE.write_text("".join(",".join(line) + "\n" for line in lines))
