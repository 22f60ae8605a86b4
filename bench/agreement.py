"""Predictions against simulation: every loss with every penalty, every noise law, every entry law.

    python -m bench.agreement [--replications 400] [--n 1000] [--only pairs|laws|entries]

A cell agrees when its mean lies within 1% plus z standard errors of the prediction, the
prediction's own error included. z is 3, widened by Bonferroni for the number of cells.
"""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist

import click

from fastsim import api
from fastsim.analysis.tables import Row, render, with_best_mean
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, Pareto, Stable, StudentT
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.study import Design, Estimator, Noise, Study

LOSSES = [Squared(), Huber(1.5), Absolute(), Quantile(0.8), LogCosh(), Power(1.5)]
PENALTIES = {None: None, Ridge(): 0.1, Lasso(): 0.04, ElasticNet(0.5): 0.05, GroupLasso(5): 0.03}
PAIRS = {
    f"{loss.name} + {penalty.name if penalty else 'none'}": Estimator(loss, penalty, lam=lam)
    for loss in LOSSES
    for penalty, lam in PENALTIES.items()
}
PAPER_NOISE = Noise(StudentT(1.5), winsorize=True)
NOISES = [
    Noise(Gaussian()),
    Noise(Laplace()),
    Noise(Contaminated(0.1, 10)),
    Noise(StudentT(5)),
    Noise(Pareto(1.5), winsorize=True),
    Noise(Stable(1.5), winsorize=True),
    Noise(StudentT(1), winsorize=True, scale=0.1),
    Noise(StudentT(1.5), winsorize=True, scale=0.01),
    Noise(StudentT(1)),
    Noise(Pareto(0.5)),
    Noise(Stable(0.7)),
]
ROBUST = ["huber + ridge", "absolute + ridge", "logcosh + elastic_net"]
MIXED = [*ROBUST, "huber + lasso", "squared + ridge", "squared + lasso", "power + lasso"]
TABLES = ("pairs", "laws", "entries")


def study_of(
    names: Sequence[str], noise: Noise, n: int, replications: int, entries: str = "gaussian"
) -> Study:
    """The named pairs at γ = 0.5 under AR(1)."""
    return Study(
        design=Design(n=n, gamma=0.5, covariance="ar1", rho=0.5, entries=entries),
        noise=noise,
        estimators={name: PAIRS[name] for name in names},
        replications=replications,
        seed=1,
    )


def studies(table: str, n: int, replications: int) -> Iterator[Study]:
    """The studies that make up one table."""
    if table == "pairs":
        yield study_of(list(PAIRS), PAPER_NOISE, n, replications)
    if table == "laws":
        for noise in NOISES:
            has_variance = noise.winsorize or noise.law.tail_index > 4
            yield study_of(MIXED if has_variance else ROBUST, noise, n, replications)
    if table == "entries":
        for entries in ("rademacher", "uniform"):
            yield study_of(MIXED, PAPER_NOISE, n, replications, entries)


def measure(study: Study) -> list[Row]:
    """Each cell's simulated and predicted prediction error, and their joint standard error."""
    with tempfile.TemporaryDirectory() as directory:
        results = api.run(study, Path(directory, "agreement.h5"), progress=False)
        summary = map(with_best_mean, results.summary_rows("prediction_error"))
        own_errors = [cell.prediction["relative_se"] for cell in results.store.cells]
    clipped = ", winsorised" if study.noise.winsorize else ""
    return [
        {
            "estimator": row["estimator"],
            "noise": f"{study.noise.scale:g} × {study.noise.law!r}{clipped}",
            "entries": study.design.entries,
            "unconverged": row["unconverged"],
            "simulated": row["mean"],
            "predicted": row["predicted"],
            "se": math.hypot(row["mcse"], own_error * row["predicted"]),
        }
        for row, own_error in zip(summary, own_errors, strict=True)
    ]


def judged(rows: Sequence[Row], among: int) -> list[Row]:
    """The rows with their relative error and whether they agree, `among` so many comparisons."""
    normal = NormalDist()
    critical = -normal.inv_cdf(normal.cdf(-3) / among)

    def verdict(row: Row) -> Row:
        gap = row["simulated"] - row["predicted"]
        close = abs(gap) <= critical * row["se"] + 0.01 * row["predicted"]
        agrees = close and not row["unconverged"]
        return {"relative_error": gap / row["predicted"], "agrees": "yes" if agrees else "NO"}

    return [row | verdict(row) for row in rows]


@click.command(help=__doc__)
@click.option("--replications", default=400, show_default=True)
@click.option("--n", default=1000, show_default=True)
@click.option("--only", type=click.Choice(TABLES), multiple=True)
def main(replications: int, n: int, only: tuple[str, ...]) -> None:
    every = [study for table in only or TABLES for study in studies(table, n, replications)]
    with click.progressbar(every, file=sys.stderr) as running:
        rows = [row for study in running for row in measure(study)]
    rows = judged(rows, among=len(rows))
    agreeing = sum(row["agrees"] == "yes" for row in rows)
    click.echo(f"{render(rows)}\n\n{agreeing} of {len(rows)} cells agree.")
    sys.exit(agreeing < len(rows))


if __name__ == "__main__":
    main()
