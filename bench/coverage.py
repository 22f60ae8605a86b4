"""How often a printed 95% interval misses the truth: `python -m bench.coverage`.

Each setting is simulated once, at length. A run is a random draw of 20 to 2,000 of those
replications, so the long simulation's own mean and median are the truth. The columns are shares
of runs: `plain` that Hall's interval would miss if it were always printed, `shown` that print the
mean's interval, and the rest that print an interval that misses, or a verdict of `disagrees`.
A difference or ratio is with the study's previous estimator.
"""

import math
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import special

import fastsim
from bench.coverage_settings import studies
from fastsim.analysis.compare import compare_samples
from fastsim.analysis.estimates import controlled_mean, quantile, sample_mean
from fastsim.analysis.measures import metric_names
from fastsim.analysis.samples import CellSample
from fastsim.analysis.verdict import judge
from fastsim.store.reader import Store

SIZES = (20, 100, 500, 2000)
LIMITS = dict.fromkeys(("mean", "cv_mean", "median", "difference", "ratio"), 0.08)
LIMITS["disagrees"] = 0.02
COLUMNS = ("plain", "shown", *LIMITS)
# Runs are added in batches until every share is clearly within its limit.
BATCH, MOST_RUNS = 250, 3000
# The plain interval counts as covering up to this share of misses.
COVERING = 0.06
# Of the settings that it covers, at least this share must keep their interval.
LEAST_KEPT = 0.85

Shares = dict[str, float]


class Pool:
    """A long simulation, which answers as a store would for the replications in `rows`."""

    def __init__(self, store: Store, metric: str) -> None:
        self.cells, self.header, self.study_data = store.cells, store.header, store.study_data
        self.layout, self.signal, self.messages = store.layout, store.signal, store.messages
        self.size, self.metric = store.completed, metric
        self.whole = [CellSample(store, index, metric) for index in range(len(store.cells))]
        self.fields = {
            field: [store.read(field, sample.index) for sample in self.whole]
            for field in store.metrics
        }
        self.rows = np.arange(self.size)

    def read(self, field: str, index: int, limit: int | None = None) -> np.ndarray:
        return self.fields[field][index][self.rows[:limit]]

    def sample(self, index: int) -> CellSample:
        """One cell of the current run. Tails that a prediction settles are the same in each."""
        sample = CellSample(self, index, self.metric)
        if not math.isnan(sample.cell.prediction["degrees_of_freedom"]):
            vars(sample)["tails"] = self.whole[index].tails
        return sample

    def truths(self, index: int) -> dict[str, float]:
        """What each statistic of a run tends to."""
        risk, previous = self.whole[index].values, self.whole[index - 1].values
        energy_mean = self.cells[index].prediction["energy_mean"]
        controlled = controlled_mean(risk, self.fields["noise_energy"][index], energy_mean)
        return {
            "mean": risk.mean(),
            "cv_mean": controlled.value if controlled else math.nan,
            "median": np.median(risk),
            "difference": risk.mean() - previous.mean(),
            "ratio": risk.mean() / previous.mean() if previous.mean() else math.nan,
        }


def plain_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's interval with Hall's correction for skewness, and nothing else."""
    mean = sample_mean(values)
    a = mean.skewness / (3 * math.sqrt(mean.size)) or 1e-9
    critical = special.stdtrit(mean.size - 1, 0.975)
    pivots = (np.cbrt(1 + 3 * a * (np.array([critical, -critical]) - a / 2)) - 1) / a
    return tuple(mean.value - mean.error * pivots)


def events(pool: Pool, index: int, truths: dict[str, float]) -> dict[str, bool]:
    """Which of `COLUMNS` happen in the pool's current run."""

    def misses(name: str, low: Any, high: Any) -> bool:
        slack = pool.study_data["tol"] * abs(truths[name])
        return None not in (low, high) and not low - slack <= truths[name] <= high + slack

    sample = pool.sample(index)
    means = {"mean": sample.mean, "cv_mean": sample.controlled_mean}
    bounds = {name: mean.estimate()[1:] for name, mean in means.items() if mean}
    bounds["median"] = quantile(sample.ordered, 0.5)[1:]
    if index:
        row = compare_samples(sample, pool.sample(index - 1))
        bounds |= {key: (row[f"{key}_low"], row[f"{key}_high"]) for key in ("difference", "ratio")}
    return {name: misses(name, *interval) for name, interval in bounds.items()} | {
        "plain": misses("mean", *plain_interval(sample.values)),
        "shown": sample.is_precise,
        "disagrees": judge(sample, cells=1).word == "disagrees",
    }


def measure(pool: Pool, index: int, size: int, most_runs: int = MOST_RUNS) -> Shares:
    """The share of runs of one cell and size in which each of `COLUMNS` happens."""
    generator, truths = np.random.default_rng([index, size]), pool.truths(index)
    counts: Counter[str] = Counter()
    for runs in range(BATCH, most_runs + 1, BATCH):
        for _ in range(BATCH):
            pool.rows = generator.integers(pool.size, size=size)
            counts.update(name for name, found in events(pool, index, truths).items() if found)
        if all(special.bdtr(counts[name], runs, limit) < 0.1 for name, limit in LIMITS.items()):
            break
    return {name: counts[name] / runs for name in COLUMNS}


def measurements(
    directory: Path, replications: int, only: str, metric: str, most_runs: int
) -> Iterator[tuple[str, Shares]]:
    """Every setting whose name matches `only`, at each size, as soon as it is measured."""
    for name, study in studies(replications).items():
        if not re.search(only, name):
            continue
        path = directory / f"{name.replace('/', '_')}.h5"
        store = fastsim.run(study, path, threads=1, progress=False).store
        if metric not in metric_names(store):
            continue
        pool = Pool(store, metric)
        for index, cell in enumerate(pool.cells):
            whole = pool.whole[index]
            # The model rules out no moment of the user's own estimators, so all of them are tested.
            if whole.applies and (cell.description["procedure"] or whole.moments.has_variance):
                for size in SIZES:
                    label = f"{name.rpartition('/')[0]}/{cell.estimator}, {size}"
                    yield label, measure(pool, index, size, most_runs)


@click.command(help=__doc__)
@click.option("--replications", default=250_000, show_default=True, help="Of each simulation.")
@click.option("--only", default="", help='A pattern in the settings\' names, such as "30x10/t".')
@click.option("--metric", default="risk", show_default=True)
@click.option("--runs", default=MOST_RUNS, show_default=True, help="The most for one setting.")
@click.option("--directory", type=Path, help="Where to keep the simulations for another time.")
def main(replications: int, only: str, metric: str, runs: int, directory: Path | None) -> None:
    click.echo(" " * 46 + "".join(f"{name:>11}" for name in COLUMNS))
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = directory or Path(scratch)
        for label, shares in measurements(folder, replications, only, metric, runs):
            click.echo(f"{label:46}" + "".join(f"{shares[name]:11.1%}" for name in COLUMNS))
            table.append(shares)
    worst = {name: max(shares[name] for shares in table) for name in LIMITS}
    kept = [shares["shown"] for shares in table if shares["plain"] <= COVERING]
    click.echo(f"\nWorst of {len(table)}: " + ", ".join(f"{k} {v:.1%}" for k, v in worst.items()))
    click.echo(f"The plain interval covers in {len(kept)}; {np.mean(kept):.1%} of those keep one.")
    sys.exit(int(any(worst[name] > LIMITS[name] for name in LIMITS) or np.mean(kept) < LEAST_KEPT))


if __name__ == "__main__":
    main()
