"""How often the summary's 95% intervals cover the truth: `python -m bench.coverage`.

Each repetition is a whole run, with its own seed, of least squares at 40 × 20 under winsorised
Student-t(1.5) noise. The truth comes from the exact law of that risk, through SciPy and NumPy.
"""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
from scipy import integrate, stats

import fastsim
from fastsim.analysis.summary import QUANTILES
from fastsim.analysis.tables import Row, render

N, P, DF = 40, 20, 1.5
REPLICATIONS = 500
CLIP = N ** (1 / DF)
REQUIRED = ("mean", "cv_mean", "median")
BAND = (0.93, 0.97)


def exact_mean() -> float:
    """σₙ²/(n − p − 1)."""
    variance, _ = integrate.quad(lambda t: 4 * t * stats.t.sf(t, DF), 0, CLIP)
    return variance / (N - P - 1)


def draw_exact_law(generator: np.random.Generator, count: int) -> np.ndarray:
    """Risks ‖w‖²·Beta(p/2, (n − p)/2)/χ²(n − p + 1)/p."""
    noise = generator.standard_t(DF, (count, N)).clip(-CLIP, CLIP)
    share = generator.beta(P / 2, (N - P) / 2, count) / generator.chisquare(N - P + 1, count)
    return np.sum(noise**2, axis=1) * share / P


def truth(draws: int) -> dict[str, float]:
    """The value that each interval aims at; the quantiles are those of `draws` exact draws."""
    generator = np.random.default_rng(0)
    risks = np.concatenate([draw_exact_law(generator, draws // 50) for _ in range(50)])
    quantiles = {name: float(np.quantile(risks, level)) for name, level in QUANTILES.items()}
    return dict.fromkeys(("mean", "cv_mean"), exact_mean()) | quantiles


def simulate(seed: int) -> Row:
    """The summary of one repetition."""
    study = fastsim.Study(
        design=fastsim.Design(n=N, p=P),
        noise=fastsim.Noise(fastsim.StudentT(DF), winsorize=True),
        estimators={"ols": fastsim.Estimator()},
        seed=seed,
        replications=REPLICATIONS,
    )
    with tempfile.TemporaryDirectory() as directory:
        results = fastsim.run(study, Path(directory, "run.h5"), threads=1, progress=False)
        (row,) = results.summary_rows()
        results.store.close()
    return row


def coverage(summaries: Iterable[Row], targets: dict[str, float]) -> list[Row]:
    """For each statistic: how often its interval holds the truth, and on which side it misses."""
    rows = list(summaries)

    def measure(name: str, target: float) -> Row:
        columns = (name, f"{name}_low", f"{name}_high")
        value, low, high = (np.array([row[column] for row in rows]) for column in columns)
        return {
            "statistic": name,
            "truth": target,
            "coverage": float(np.mean((low <= target) & (target <= high))),
            "too_low": float(np.mean(high < target)),
            "too_high": float(np.mean(target < low)),
            "relative_bias": float(value.mean() / target - 1),
            "relative_width": float(np.mean(high - low) / target),
        }

    return [measure(name, target) for name, target in targets.items()]


@click.command(help=__doc__)
@click.option("--repetitions", default=1000, show_default=True)
def main(repetitions: int) -> None:
    """Print the table; exit with 1 if the mean's, control variate's or median's is out of band."""
    table = coverage(map(simulate, range(repetitions)), truth(2_000_000))
    click.echo(render(table))
    required = [row["coverage"] for row in table if row["statistic"] in REQUIRED]
    sys.exit(0 if all(BAND[0] <= share <= BAND[1] for share in required) else 1)


if __name__ == "__main__":
    main()
