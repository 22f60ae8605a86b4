"""Predictions against simulation: every loss with every penalty, every law of the noise and of the
design, covariances with dominant eigenvalues, and concave penalties.

    python -m bench.agreement [--replications 400] [--n 1000] [--only TABLE]...

A cell agrees when its mean lies within 1% plus z standard errors of the prediction, the
prediction's own error included. Predictions have full precision, as in `fastsim predict`.
z is 3, widened by Bonferroni for the number of cells. A cell whose prediction is withheld is
listed with the reason, and not simulated. One with too few replications for a standard error is
"unjudged".
"""

import dataclasses
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import click
import numpy as np

from fastsim import api
from fastsim.analysis.tables import Row, render, with_best_mean
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, LogNormal, Pareto, Stable, StudentT
from fastsim.penalties import MCP, SCAD, ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.study import Design, Estimator, Noise, Signal, Study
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
EVERY_KIND = ["squared + none", "quantile + ridge", "huber + group_lasso", *MIXED]
SKEWED = [
    Noise(LogNormal(1.0)),
    Noise(Contaminated(0.1, 1, 10)),
    Noise(Contaminated(0.3, 0.1, -3), scale=0.5),
]
CONCAVE = {
    f"{loss.name} + {penalty.name} {lam}": Estimator(loss, penalty, lam=lam)
    for loss in LOSSES
    for penalty in (SCAD(), MCP())
    for lam in (0.05, 0.1)
}
TABLES = ("pairs", "laws", "entries", "spikes", "rows", "shifts", "beta", "concave")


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


def spiked_designs(n: int, p: int) -> dict[str, Design]:
    """Correlations with one or three eigenvalues that grow in step with p, or one that vanishes."""
    loadings = np.random.default_rng(p).standard_normal((p, 3)) * [1.0, 0.7, 0.5]
    factors = loadings @ loadings.T + np.eye(p)
    units = np.sqrt(factors.diagonal())
    equal = {
        f"equicorrelation {rho:.2g}": Design(n=n, p=p, covariance="equicorrelated", rho=rho)
        for rho in (0.5, 0.9, -0.95 / p)
    }
    return equal | {"three factors": Design(n=n, p=p, covariance=factors / np.outer(units, units))}


def pairs_of(names: Sequence[str], intercept: bool = False) -> dict[str, Estimator]:
    """The named pairs, with or without a fitted intercept."""
    suffix = " + intercept" * intercept
    return {name + suffix: dataclasses.replace(PAIRS[name], intercept=intercept) for name in names}


def studies(table: str, n: int, replications: int) -> Iterator[tuple[str, Study]]:
    """The studies that make up one table, each with a name for its design and signal."""

    def study(
        design: Design, noise: Noise, estimators: Any, times: int = 1, **signal: Any
    ) -> Study:
        model: dict[str, Any] = {"design": design, "noise": noise, "signal": Signal(**signal)}
        count = times * replications
        return Study(**model, estimators=estimators, replications=count, seed=1, paired=False)

    ar1, identity = Design(n=n, gamma=0.5, covariance="ar1", rho=0.5), Design(n=n, gamma=0.5)
    if table == "pairs":
        yield "ar1", study_of(list(PAIRS), PAPER_NOISE, n, replications)
    if table == "laws":
        for noise in NOISES:
            has_variance = noise.winsorize or noise.law.tail_index > 4
            yield "ar1", study_of(MIXED if has_variance else ROBUST, noise, n, replications)
    if table == "entries":
        for entries in ("rademacher", "uniform"):
            yield f"ar1, {entries}", study_of(MIXED, PAPER_NOISE, n, replications, entries)
    if table == "spikes":
        # Their risks vary far more, so they get smaller designs and more replications.
        for name, design in spiked_designs(n // 2, n // 8).items():
            for noise in SMALL_AND_LARGE:
                yield name, study(design, noise, SPIKED, times=4)
    if table == "rows":
        for df in (2.5, 5):
            design = dataclasses.replace(ar1, rows_df=df)
            yield f"ar1, t({df}) rows", study(design, PAPER_NOISE, pairs_of(EVERY_KIND))
        design = dataclasses.replace(ar1, covariance="equicorrelated", rows_df=4)
        yield "equicorrelation 0.5, t(4) rows", study(design, SKEWED[0], pairs_of(ROBUST, True))
    if table == "shifts":
        for noise, shift in zip(SKEWED, (0, 0, 2), strict=True):
            both = pairs_of(EVERY_KIND[:-3]) | pairs_of(EVERY_KIND[1:-1], True)
            yield f"identity, intercept {shift}", study(identity, noise, both, intercept=shift)
        yield "ar1, intercept 3", study(ar1, PAPER_NOISE, pairs_of(MIXED), intercept=3)
    if table == "beta":
        wide, noise = dataclasses.replace(ar1, gamma=2), Noise(Laplace(), snr=5)
        sparse = {loss.name: Estimator(loss, Lasso(), lam=0.1) for loss in LOSSES[:2]}
        yield "ar1, wide, given beta", study(wide, noise, sparse, beta=[3, 1.5, 0, 0, 2])
    if table == "concave":
        yield "identity", study(identity, Noise(StudentT(5), scale=0.7), CONCAVE, norm=3)
        some = {name: CONCAVE[name] for name in ("squared + scad 0.1", "huber + mcp 0.1")}
        wide = dataclasses.replace(identity, gamma=2)
        yield "identity, wide", study(wide, Noise(Gaussian()), some, density=0.02, norm=4)
        yield "identity", study(identity, dataclasses.replace(PAPER_NOISE, scale=0.3), some, norm=3)
        some = {name: dataclasses.replace(each, intercept=True) for name, each in some.items()}
        rows, noise = dataclasses.replace(identity, rows_df=5), Noise(LogNormal(0.7))
        yield "identity, t(5) rows, intercept 1", study(rows, noise, some, norm=3, intercept=1)


def measure(study: Study) -> list[Row]:
    """Each cell's simulated and predicted prediction error, and their joint standard error.

    The study has one noise and no grids.
    """
    predictions = dict(zip(study.methods, predict_cells(study.cells, study.seed), strict=True))
    (noise,) = study.noises.values()
    label = f"{study.plain_cells[0].scale:.3g} × {noise.law!r}{', winsorised' * noise.winsorize}"
    rows: dict[str, Row] = {
        name: {"estimator": name, "noise": label, "reason": found.reason or None}
        for name, found in predictions.items()
    }
    if given := {name: study.methods[name] for name in rows if not predictions[name].reason}:
        with tempfile.TemporaryDirectory() as directory:
            path, kept = (
                Path(directory, "agreement.h5"),
                dataclasses.replace(study, estimators=given),
            )
            summary = api.run(kept, path, progress=False).summary_rows("prediction_error")
        for row in map(with_best_mean, summary):
            found = predictions[row["estimator"]]
            rows[row["estimator"]] |= {
                "unconverged": row["unconverged"],
                "simulated": row["mean"] or math.nan,
                "predicted": found.prediction_error,
                "se": math.hypot(
                    row["mcse"] or math.nan, found.relative_se * found.prediction_error
                ),
            }
    return list(rows.values())


def judged(rows: Sequence[Row], among: int) -> list[Row]:
    """The rows with their relative error and whether they agree, `among` so many comparisons."""
    normal = NormalDist()
    critical = -normal.inv_cdf(normal.cdf(-3) / among)

    def verdict(row: Row) -> Row:
        if row["reason"]:
            return {"agrees": "withheld"}
        gap = row["simulated"] - row["predicted"]
        if math.isnan(row["se"]) and not row["unconverged"]:
            return {"relative_error": gap / row["predicted"], "agrees": "unjudged"}
        close = abs(gap) <= critical * row["se"] + 0.01 * row["predicted"]
        agrees = close and not row["unconverged"]
        return {"relative_error": gap / row["predicted"], "agrees": "yes" if agrees else "NO"}

    return [row | verdict(row) for row in rows]


@click.command(help=__doc__)
@click.option("--replications", default=400, show_default=True)
@click.option("--n", default=1000, show_default=True)
@click.option("--only", type=click.Choice(TABLES), multiple=True)
def main(replications: int, n: int, only: tuple[str, ...]) -> None:
    every = [(table, *each) for table in only or TABLES for each in studies(table, n, replications)]
    rows: list[Row] = []
    for done, (table, name, study) in enumerate(every, 1):
        found = [{"table": table, "model": name} | row for row in measure(study)]
        click.echo(f"{done} of {len(every)}\n{render(found)}\n", err=True)
        rows += found
    rows = judged(rows, among=sum(not row["reason"] for row in rows))
    click.echo(render(rows) + "\n")
    for table in only or TABLES:
        words = [row["agrees"] for row in rows if row["table"] == table]
        yes, no, withheld, unjudged = map(words.count, ("yes", "NO", "withheld", "unjudged"))
        click.echo(f"{table}: {yes} of {yes + no} agree, {withheld} withheld, {unjudged} unjudged.")
    sys.exit(any(row["agrees"] == "NO" for row in rows))


if __name__ == "__main__":
    main()
