"""Predictions against simulation: every loss with every penalty, every noise law, every entry law,
and covariances with dominant eigenvalues.

    python -m bench.agreement [--replications 400] [--n 1000] [--only pairs|laws|entries|spikes]

A cell agrees when its mean lies within 1% plus z standard errors of the prediction, the
prediction's own error included. Predictions have full precision, as in `fastsim predict`.
z is 3, widened by Bonferroni for the number of cells.
"""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist

import click
import numpy as np

from fastsim import api
from fastsim.analysis.tables import Row, render, with_best_mean
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, Pareto, Stable, StudentT
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.study import Design, Estimator, Noise, Study
from fastsim.theory.predict import predict_cells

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
# Dominant eigenvalues matter most where a strong penalty leaves little error in other directions.
STRONG = {
    "huber + strong ridge": Estimator(Huber(1.345), Ridge(), lam=1),
    "quantile + strong ridge": Estimator(Quantile(0.8), Ridge(), lam=1),
    "power + strong ridge": Estimator(Power(1.5), Ridge(), lam=1),
    "huber + strong lasso": Estimator(Huber(1.345), Lasso(), lam=0.12),
    "logcosh + strong elastic_net": Estimator(LogCosh(), ElasticNet(0.1), lam=0.5),
    "huber + strong group_lasso": Estimator(Huber(1.345), GroupLasso(5), lam=0.1),
}
SPIKED = {name: PAIRS[name] for name in ("huber + ridge", "squared + lasso")} | STRONG
SMALL_AND_LARGE = [
    Noise(StudentT(1.5), winsorize=True, scale=0.1),
    Noise(Pareto(1.5), winsorize=True, scale=10),
]
TABLES = ("pairs", "laws", "entries", "spikes")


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


def spiked_covariances(p: int) -> dict[str, np.ndarray]:
    """Correlation matrices with one or three eigenvalues that grow in step with p."""
    loadings = np.random.default_rng(p).standard_normal((p, 3)) * [1.0, 0.7, 0.5]
    factors = loadings @ loadings.T + np.eye(p)
    units = np.sqrt(factors.diagonal())
    equal = {f"equicorrelation {rho}": (1 - rho) * np.eye(p) + rho for rho in (0.5, 0.9)}
    return equal | {"three factors": factors / np.outer(units, units)}


def studies(table: str, n: int, replications: int) -> Iterator[tuple[str, Study]]:
    """The studies that make up one table, each with the name of its covariance."""
    if table == "pairs":
        yield "ar1", study_of(list(PAIRS), PAPER_NOISE, n, replications)
    if table == "laws":
        for noise in NOISES:
            has_variance = noise.winsorize or noise.law.tail_index > 4
            yield "ar1", study_of(MIXED if has_variance else ROBUST, noise, n, replications)
    if table == "entries":
        for entries in ("rademacher", "uniform"):
            yield "ar1", study_of(MIXED, PAPER_NOISE, n, replications, entries)
    if table == "spikes":
        # Their risks vary far more, so they get smaller designs and more replications.
        for name, covariance in spiked_covariances(n // 8).items():
            design = Design(n=n // 2, p=n // 8, covariance=covariance)
            for noise in SMALL_AND_LARGE:
                options = {"replications": 4 * replications, "seed": 1}
                yield name, Study(design=design, noise=noise, estimators=SPIKED, **options)


def measure(study: Study) -> list[Row]:
    """Each cell's simulated and predicted prediction error, and their joint standard error."""
    with tempfile.TemporaryDirectory() as directory:
        results = api.run(study, Path(directory, "agreement.h5"), progress=False)
        summary = map(with_best_mean, results.summary_rows("prediction_error"))
    predictions = predict_cells(study.cells, study.seed)
    clipped = ", winsorised" if study.noise.winsorize else ""
    return [
        {
            "estimator": row["estimator"],
            "noise": f"{study.noise.scale:g} × {study.noise.law!r}{clipped}",
            "entries": study.design.entries,
            "unconverged": row["unconverged"],
            "simulated": row["mean"],
            "predicted": found.prediction_error,
            "se": math.hypot(row["mcse"], found.relative_se * found.prediction_error),
        }
        for row, found in zip(summary, predictions, strict=True)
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
        rows = [{"covariance": name} | row for name, study in running for row in measure(study)]
    rows = judged(rows, among=len(rows))
    agreeing = sum(row["agrees"] == "yes" for row in rows)
    click.echo(f"{render(rows)}\n\n{agreeing} of {len(rows)} cells agree.")
    sys.exit(agreeing < len(rows))


if __name__ == "__main__":
    main()
