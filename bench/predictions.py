"""What a prediction costs at 2000 × 1000 under AR(1), in CPU seconds on one thread.

    python -m bench.predictions [--replications 10]

The lasso curve is set beside its simulation on the dense engine, scaled up to 500 replications.
"""

import time
from collections.abc import Callable

import click
import numpy as np
from threadpoolctl import threadpool_limits

from fastsim.analysis.tables import render
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Study
from fastsim.theory.predict import predict_cells

POINTS = 25


def curve(estimator: Estimator) -> Study:
    """The estimator's cells in the paper's model."""
    return Study(
        design=Design(n=2000, p=1000, covariance="ar1", rho=0.5),
        noise=Noise(StudentT(1.5), winsorize=True),
        estimators={"curve": estimator},
        engine="dense",
        seed=1,
    )


def seconds(work: Callable[[], object]) -> float:
    """The CPU time of one call."""
    start = time.process_time()
    work()
    return time.process_time() - start


def prediction_seconds(study: Study) -> float:
    """The time to predict every cell, once the kernels are loaded. The draws count."""
    predict_cells(study.cells[:1], seed=0)
    return seconds(lambda: predict_cells(study.cells, study.seed))


def simulation_seconds(study: Study, replications: int) -> float:
    """The time of 500 replications, from a few."""
    simulator = Simulator(study)
    simulator.compile()
    simulator.run(0, 1)
    return seconds(lambda: simulator.run(0, replications)) * 500 / replications


@click.command(help=__doc__)
@click.option("--replications", default=10, show_default=True)
def main(replications: int) -> None:
    ridges = {
        loss.name: curve(Estimator(loss, Ridge(), lam=np.geomspace(1e-3, 1e3, POINTS)))
        for loss in (Squared(), Huber(1.5), Absolute(), Quantile(0.8), LogCosh(), Power(1.5))
    }
    lasso = curve(Estimator(penalty=Lasso(), lam=np.geomspace(0.01, 1, POINTS)))
    with threadpool_limits(1):
        rows = [
            {"loss with a ridge": name, "ms a cell": 1e3 * prediction_seconds(study) / POINTS}
            for name, study in ridges.items()
        ]
        predicting, simulating = prediction_seconds(lasso), simulation_seconds(lasso, replications)
    click.echo(render(rows))
    click.echo(
        f"\nA {POINTS}-point lasso curve takes {predicting:.2f} s to predict and "
        f"{simulating:.1f} s to simulate."
    )


if __name__ == "__main__":
    main()
