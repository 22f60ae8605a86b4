"""What a prediction costs at 2000 × 1000 under AR(1), in CPU seconds on one thread.

    python -m bench.predictions [--replications 10]

The lasso curve is set beside its simulation on the dense engine, scaled up to 500 replications.
Then come the predictions of runs with a covariance matrix, which have a budget, and one tuning.
"""

import time
from collections.abc import Callable

import click
import numpy as np
from threadpoolctl import threadpool_limits

from fastsim.analysis.tables import Row, render
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Signal, Study
from fastsim.theory.budget import prediction_seconds
from fastsim.theory.predict import predict_cells, predict_for_run
from fastsim.theory.tune import tune

POINTS = 25
BUDGETED = [(100, 1000, 5), (100, 1000, 25), (100, 1000, 200), (2000, 1000, 25), (100, 30, 200)]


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


def unbudgeted_seconds(study: Study) -> float:
    """The time to predict every cell, once the kernels are loaded. The draws count."""
    predict_cells(study.cells[:1], seed=0)
    return seconds(lambda: predict_cells(study.cells, study.seed))


def simulation_seconds(study: Study, replications: int) -> float:
    """The time of 500 replications, from a few."""
    simulator = Simulator(study)
    simulator.compile()
    simulator.run(0, 1)
    return seconds(lambda: simulator.run(0, replications)) * 500 / replications


def equicorrelated(n: int, p: int, cells: int) -> Study:
    """A path of Huber lassos with three signals, under equicorrelation 0.5 given as a matrix."""
    lams = np.geomspace(0.08, 0.4, cells) * (100 / n) ** 0.5
    return Study(
        design=Design(n=n, p=p, covariance=0.5 * np.eye(p) + 0.5),
        signal=Signal(density=3 / p, norm=3.9, values="constant"),
        noise=Noise(StudentT(3)),
        estimators={"path": Estimator(Huber(1.345), Lasso(), lam=lams)},
        seed=1,
    )


def budgeted(n: int, p: int, cells: int) -> Row:
    """What a run spends on predictions, and what it gets."""
    study = equicorrelated(n, p, cells)
    predict_cells(study.cells[-1:], seed=0)
    start = time.process_time()
    predictions = predict_for_run(study.cells, study.seed)
    errors = [prediction.relative_se for prediction in predictions if not prediction.reason]
    return {
        "n": n,
        "p": p,
        "cells": cells,
        "seconds": time.process_time() - start,
        "forecast": prediction_seconds(study.cells),
        "withheld": cells - len(errors),
        "median relative se": float(np.median(errors)),
    }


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
            {"loss with a ridge": name, "ms a cell": 1e3 * unbudgeted_seconds(study) / POINTS}
            for name, study in ridges.items()
        ]
        predicting, simulating = unbudgeted_seconds(lasso), simulation_seconds(lasso, replications)
        runs = [budgeted(*shape) for shape in BUDGETED]
        tuning = seconds(lambda: tune(equicorrelated(100, 30, 1)))
    click.echo(render(rows))
    click.echo(
        f"\nA {POINTS}-point lasso curve takes {predicting:.2f} s to predict and "
        f"{simulating:.1f} s to simulate."
    )
    click.echo(f"\n{render(runs)}\n\nTuning k and lam at 100 × 30 takes {tuning:.1f} s.")


if __name__ == "__main__":
    main()
