"""Replays fits of random studies and holds each risk against the certified oracle's.

Study number i is the same in every run, so `--first i --studies 1` repeats a failure. Exits with
1 if any fit is unconverged or outside `tol`.
"""

import sys
from collections import defaultdict

import numpy as np

from bench import contest, measure
from fastsim.losses import Huber, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, Pareto, Stable, StudentT
from fastsim.status import Status
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests import oracles, replays

LAWS = (
    *(StudentT(df) for df in (1, 1.5, 1.5, 3)),
    *(Pareto(0.5), Stable(1.2), Gaussian(), Laplace(), Contaminated(0.1, 100)),
)


def pick(rng: np.random.Generator, *items):
    """One of the items."""
    return items[rng.integers(len(items))]


def decades(rng: np.random.Generator, low: float, high: float) -> float | list[float]:
    """Mostly one round number between the powers of ten, and sometimes a sweep of three."""
    values = sorted({float(f"{10 ** rng.uniform(low, high):.1e}") for _ in range(3)})
    return values if rng.random() < 0.2 else pick(rng, *values)


def random_estimator(rng: np.random.Generator, number: int, engine: str) -> Estimator:
    """The pairs in turn, each with random parameters and sometimes a forced solver."""
    loss, penalty = replays.PAIRS[number % len(replays.PAIRS)]
    variants = {
        "huber": Huber(pick(rng, 0.1, 1.5, 1.5, 10)),
        "quantile": Quantile(pick(rng, 0.1, 0.8)),
        "power": Power(pick(rng, 1.1, 1.4, 1.8)),
    }
    # Only least squares may turn out wide without a penalty.
    solvers = replays.solvers_for(loss, penalty, wide=loss == Squared())
    usable = [solver for solver in solvers if engine != "lazy" or solver in ("cg", "amp")]
    return Estimator(
        variants.get(loss.name, loss),
        penalty,
        lam=decades(rng, -4, 1) if penalty else None,
        center=pick(rng, "origin", "prior") if penalty else "origin",
        solver=pick(rng, "auto", pick(rng, "auto", *usable)),
    )


def random_study(number: int, largest: int) -> Study:
    """A study whose longer side is at most `largest`."""
    rng = np.random.default_rng(number)
    engine = pick(rng, "auto", "lazy", "dense")
    estimator = random_estimator(rng, number, engine)
    may_be_wide = estimator.penalty or estimator.loss == Squared()
    gamma = pick(rng, 0.05, 0.25, 0.5, 0.5, 0.9, 0.95, *([1.05, 2, 5] if may_be_wide else []))
    side = round(np.exp(rng.uniform(np.log(30), np.log(largest))))
    entries = "gaussian" if engine == "lazy" else pick(rng, "gaussian", "gaussian", "uniform")
    rho = pick(rng, 0.0, 0.5, 0.5, -0.7, 0.95)
    n = round(side / max(gamma, 1))
    return Study(
        design=Design(n=n, gamma=gamma, covariance="ar1", rho=rho, entries=entries),
        signal=Signal(density=pick(rng, 0.1, 0.1, 1.0)),
        noise=Noise(pick(rng, *LAWS), winsorize=pick(rng, True, False), scale=decades(rng, -3, 6)),
        estimators={replays.pair_name(estimator.loss, estimator.penalty): estimator},
        engine=engine,
        seed=number,
    )


def audit_study(number: int, study: Study, replications: int) -> list[replays.Audit]:
    """The study's audits, with the worst failure described on standard error."""
    simulator = contest.compiled(study)
    audits = replays.audit(simulator, study.cells, replications)
    if failed := replays.failures(audits, study.tol):
        worst = max(failed, key=lambda fit: fit.error)
        cell, route = worst.cell, simulator.plan.routes[study.cells.index(worst.cell)]
        print(
            f"study {number}: {len(failed)} of {len(audits)} fail, worst {worst!r}; "
            f"{cell.n} × {cell.p}, ρ = {cell.settings['rho']}, {cell.law}, scale {cell.scale:g}, "
            f"{cell.loss}, λ = {cell.lam:g}, {route.engine} {route.solver}",
            file=sys.stderr,
        )
    return audits


def main() -> None:
    """Print a row for each pair."""
    options = measure.parser(__doc__)
    options.add_argument("--studies", type=int, default=1800)
    options.add_argument("--first", type=int, default=0, help="the number of the first study")
    options.add_argument("--replications", type=int, default=2)
    options.add_argument("--largest", type=int, default=200, help="the most rows or columns")
    options.add_argument("--pair", default="", help="only pairs with this text, such as +lasso")
    arguments = measure.begin(options)
    audits, uncertified = defaultdict(list), 0
    for number in range(arguments.first, arguments.first + arguments.studies):
        study = random_study(number, arguments.largest)
        if arguments.pair in (name := study.cells[0].estimator):
            try:
                audits[name] += audit_study(number, study, arguments.replications)
            except oracles.UncertifiedError as error:
                uncertified += 1
                print(f"study {number}: {error}", file=sys.stderr)
    measure.print_header("pair", "fits", "unconverged", "converged but outside tol", "worst error")
    for name, fits in audits.items():
        converged = [fit for fit in fits if fit.status == Status.CONVERGED]
        worst = max((fit.error for fit in converged), default=np.nan)
        outside = len(replays.failures(converged, study.tol))
        measure.print_row(name, len(fits), len(fits) - len(converged), outside, f"{worst:.1e}")
    print(f"\nStudies left out because the oracle could not certify its answer: {uncertified}")
    sys.exit(any(replays.failures(fits, study.tol) for fits in audits.values()))


if __name__ == "__main__":
    main()
