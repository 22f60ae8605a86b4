"""Looks for cliffs: cells where `auto` is far behind a forced route, or behind the fastest peer.

Each scan varies one thing about the paper's model. Times are for the simulation without a store.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator

from bench import contest, measure
from bench.contest import Case
from fastsim.errors import InputError
from fastsim.losses import Absolute, Huber, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, Pareto, Stable, StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.solve.catalogue import SOLVERS
from fastsim.study import Study
from tests import replays

LAG_ALLOWED = 1.5
LAWS = (StudentT(1), Pareto(0.8), Stable(1.5), Gaussian(), Laplace(), Contaminated(0.1, 10))


def case_of(loss, penalty) -> Case:
    """The pair at a middling λ."""
    if penalty is None:
        return Case(loss)
    return Case(loss, penalty, 0.1) if penalty == Ridge() else Case(loss, penalty, share=0.1)


CORE = [
    case_of(*pair)
    for pair in itertools.product((Squared(), Huber(1.5), Absolute()), (None, Ridge(), Lasso()))
]


def points(scan: str) -> Iterator[tuple[str, Case, float]]:
    """What is varied, the case, and p/n."""
    if scan == "gamma":
        for case, gamma in itertools.product(CORE, (0.05, 0.95, 1.05, 5)):
            if gamma < 1 or case.penalty or case.loss == Squared():
                yield f"γ = {gamma}", case, gamma
    elif scan == "rho":
        for case, rho in itertools.product(CORE, (0.0, 0.95)):
            yield f"ρ = {rho}", dataclasses.replace(case, rho=rho), 0.5
    elif scan == "lam":
        for case, lam in itertools.product(CORE, (1e-5, 1e-3, 1e-1, 10)):
            if case.penalty:
                yield f"λ = {lam:g}", dataclasses.replace(case, lam=lam, share=None), 0.5
    elif scan == "law":
        for case, law in itertools.product(CORE[2:5], LAWS):
            yield str(law), dataclasses.replace(case, law=law), 0.5
    else:
        yield from (("", case_of(*pair), 0.5) for pair in replays.PAIRS)


def forced(study: Study) -> Iterator[tuple[str, Study]]:
    """The study under every engine and solver that accepts it."""
    for engine, solver in itertools.product(("dense", "lazy"), SOLVERS):
        estimators = {"case": dataclasses.replace(study.estimators["case"], solver=solver)}
        variant = dataclasses.replace(study, engine=engine, estimators=estimators)
        try:
            route = contest.Simulator(variant).plan.routes[0]
        except InputError:
            continue
        yield f"{route.engine} {route.solver}", variant


def print_point(label: str, case: Case, n: int, p: int, budget: float) -> tuple[float, float]:
    """Print one row; return auto's lag behind the best route, and its lead on the peer."""
    study = case.study(n, p)
    route = contest.Simulator(study).plan.routes[0]
    chosen = f"{route.engine} {route.solver}"
    times = {chosen: contest.time_simulated(study, budget)}
    for name, variant in forced(study):
        if name not in times:
            times[name] = contest.time_simulated(variant, budget)
    best = min(times, key=times.__getitem__)
    lag = times[chosen] / times[best]
    peer = contest.fastest_peer(study.cells[0], draws=2)
    lead = peer.seconds / times[chosen] if peer else math.inf
    measure.print_row(
        replays.pair_name(case.loss, case.penalty),
        label,
        chosen,
        measure.figure(1e3 * times[chosen]),
        best,
        f"{lag:.2f}×" + " **cliff**" * (lag > LAG_ALLOWED),
        f"{measure.figure(lead)}×" + " **slower**" * (lead < 1) if peer else "",
        peer or "none reaches the accuracy",
    )
    return lag, lead


def main() -> None:
    """Print the table, and the worst of it."""
    scans = ["gamma", "rho", "lam", "law", "pair"]
    options = measure.parser(__doc__)
    options.add_argument("--scan", nargs="+", choices=scans, default=scans)
    options.add_argument("--pair", default="", help="only pairs with this text, such as huber+")
    options.add_argument("--size", type=int, default=200, help="√(np), the same at every γ")
    options.add_argument("--seconds", type=float, default=0.04, help="of each timing")
    arguments = measure.begin(options)
    measure.print_header(
        "pair", "at", "auto", "ms", "best forced", "auto's lag", "lead on peer", "fastest peer"
    )
    rows = []
    for label, case, gamma in itertools.chain.from_iterable(map(points, arguments.scan)):
        if arguments.pair in replays.pair_name(case.loss, case.penalty):
            n = round(arguments.size / math.sqrt(gamma))
            rows.append(print_point(label, case, n, round(gamma * n), arguments.seconds))
    lags, leads = zip(*rows, strict=True)
    print(
        f"\n{len(rows)} cells. Lag: worst {max(lags):.2f}×, "
        f"{sum(lag > LAG_ALLOWED for lag in lags)} above {LAG_ALLOWED}×. "
        f"Lead: least {min(leads):.2f}×, {sum(lead < 1 for lead in leads)} below 1×."
    )


if __name__ == "__main__":
    main()
