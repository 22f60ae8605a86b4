"""Times a user's estimator of about 1 ms a fit in `fastsim.run`, beside a bare loop.

Both draw the same kind of data and measure the error. What a run costs once, such as starting its
workers, is shown apart.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fastsim
from bench import measure
from fastsim.machine import usable_cores

N, P = 100, 20
BETA = np.ones(P)


def draw(rng: np.random.Generator) -> fastsim.Sample:
    """Gaussian data."""
    X = rng.standard_normal((N, P))
    return fastsim.Sample(X, X @ BETA + rng.standard_normal(N), BETA)


def descent(X: np.ndarray, y: np.ndarray, steps: int) -> np.ndarray:
    """Gradient descent on Huber's loss, in short NumPy calls that hold the GIL."""
    coef = np.zeros(P)
    for _ in range(steps):
        coef += np.clip(y - X @ coef, -1.5, 1.5) @ X / (2 * N)
    return coef


def bare_loop(steps: int, count: int) -> list[float]:
    """What a script would do."""
    rng = np.random.default_rng(0)
    return [np.sum((descent(*draw(rng)[:2], steps) - BETA) ** 2) for _ in range(count)]


def run_seconds(study: fastsim.Study, count: int, workers: int) -> float:
    """One whole run."""
    with tempfile.TemporaryDirectory() as directory:
        options = {"replications": count, "threads": workers, "progress": False}
        return measure.seconds(partial(fastsim.run, study, Path(directory, "s.h5"), **options))


def main() -> None:
    """Print a row for each kind of data and count of workers."""
    options = measure.parser(__doc__)
    options.add_argument("--replications", type=int, default=4000, help="for each worker")
    options.add_argument("--workers", type=int, nargs="+", default=sorted({1, usable_cores()}))
    arguments = measure.begin(options)
    X, y, *_ = draw(np.random.default_rng(0))
    steps = round(0.1 / measure.best_seconds(partial(descent, X, y, 100)))
    models = {
        "built in": {"design": fastsim.Design(N, P), "noise": fastsim.Noise(fastsim.Gaussian())},
        "the user's": {"data": fastsim.Data(draw)},
    }
    measure.print_header("data", "workers", "fastsim, ms", "bare loop, ms", "speed", "set-up, s")
    for name, model in models.items():
        study = fastsim.Study(**model, estimators={"own": fastsim.Procedure(descent, steps=steps)})
        run_seconds(study, 10, 1)
        for workers in arguments.workers:
            count, few = arguments.replications * workers, 100 * workers
            set_up = run_seconds(study, few, workers)
            ours = (run_seconds(study, few + count, workers) - set_up) / count
            bare = measure.seconds(partial(bare_loop, steps, 1500)) / 1500
            times = (measure.figure(1e3 * each) for each in (ours, bare))
            measure.print_row(
                name, workers, *times, f"{bare / ours:.2f}×", f"{set_up - few * ours:.1f}"
            )


if __name__ == "__main__":
    main()
