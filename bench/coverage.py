"""How often a printed 95% interval misses the truth: `python -m bench.coverage`.

Each setting is simulated once, at length. A run is a random draw of 20 to 2,000 of those
replications, so the long simulation's own mean and median are the truth. The columns are shares
of runs: `plain` that Hall's interval would miss if it were always printed, `shown` that print the
mean's interval, and the rest that print an interval that misses, or a verdict of `disagrees`.
A difference or ratio is with the study's previous estimator.
"""

import math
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
from fastsim.analysis.samples import CellSample
from fastsim.analysis.verdict import judge
from fastsim.store.reader import Store
from fastsim.theory.moments import risk_moments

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

    def __init__(self, store: Store) -> None:
        self.cells, self.header, self.study_data = store.cells, store.header, store.study_data
        self.size = store.completed
        self.whole = [CellSample(store, index, "risk") for index in range(len(store.cells))]
        self.fields = {
            field: [store.read(field, sample.index) for sample in self.whole]
            for field in ("risk", "noise_energy", "status")
        }
        self.rows = np.arange(self.size)

    def read(self, field: str, index: int, limit: int | None = None) -> np.ndarray:
        return self.fields[field][index][self.rows[:limit]]

    def sample(self, index: int) -> CellSample:
        """One cell of the current run. Its tails are the same in every run."""
        sample = CellSample(self, index, "risk")
        vars(sample)["tails"] = self.whole[index].tails
        return sample

    def truths(self, index: int) -> dict[str, float]:
        """What each statistic of a run tends to."""
        risk, previous = self.fields["risk"][index], self.fields["risk"][index - 1]
        energy_mean = self.cells[index].prediction["energy_mean"]
        controlled = controlled_mean(risk, self.fields["noise_energy"][index], energy_mean)
        return {
            "mean": risk.mean(),
            "cv_mean": controlled.value if controlled else math.nan,
            "median": np.median(risk),
            "difference": risk.mean() - previous.mean(),
            "ratio": risk.mean() / previous.mean(),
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
        "shown": sample.mean is not None and sample.mean.error is not None,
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


def measurements(directory: Path, replications: int, only: str) -> Iterator[tuple[str, Shares]]:
    """Every setting whose name holds `only`, at each size, as soon as it is measured."""
    for name, study in studies(replications).items():
        if only not in name:
            continue
        path = directory / f"{name.replace('/', '_')}.h5"
        pool = Pool(fastsim.run(study, path, threads=1, progress=False).store)
        for index, cell in enumerate(pool.cells):
            if risk_moments(cell.description).has_variance:
                for size in SIZES:
                    label = f"{name.rpartition('/')[0]}/{cell.estimator}, {size}"
                    yield label, measure(pool, index, size)


@click.command(help=__doc__)
@click.option("--replications", default=250_000, show_default=True, help="Of each simulation.")
@click.option("--only", default="", help='Part of the settings\' names, such as "30x10/t".')
@click.option("--directory", type=Path, help="Where to keep the simulations for another time.")
def main(replications: int, only: str, directory: Path | None) -> None:
    click.echo(" " * 46 + "".join(f"{name:>11}" for name in COLUMNS))
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        for label, shares in measurements(directory or Path(scratch), replications, only):
            click.echo(f"{label:46}" + "".join(f"{shares[name]:11.1%}" for name in COLUMNS))
            table.append(shares)
    worst = {name: max(shares[name] for shares in table) for name in LIMITS}
    kept = [shares["shown"] for shares in table if shares["plain"] <= COVERING]
    click.echo(f"\nWorst of {len(table)}: " + ", ".join(f"{k} {v:.1%}" for k, v in worst.items()))
    click.echo(f"The plain interval covers in {len(kept)}; {np.mean(kept):.1%} of those keep one.")
    sys.exit(int(any(worst[name] > LIMITS[name] for name in LIMITS) or np.mean(kept) < LEAST_KEPT))


if __name__ == "__main__":
    main()
