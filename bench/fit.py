"""Times `fastsim.fit` on a caller's float64 arrays beside the fastest float64 peer.

Peers are tuned to the loosest tolerance that brings the objective within 1e-9 of the least, as
`fit` promises; "excess" is how far above the least `fit` ended. A peer that needs X in the other
order pays for the copy. Peers are stopped at 20 times `fit`'s time, or 2 seconds if that is more,
and the ratio is then a lower bound.
"""

import dataclasses
from functools import partial

import numpy as np

from bench import contest, measure, tuning
from bench.contest import Case
from bench.draws import Drawer, generator
from bench.peers import Array, Problem, loss_and_score, slope_range
from fastsim.losses import Absolute, Huber, Squared
from fastsim.penalties import Lasso, Ridge
from tests import oracles, replays

ACCURACY = 1e-9
PATIENCE, LEAST_LIMIT = 20, 2.0
SHAPES = {"tall": (100_000, 50), "wide": (500, 5_000), "tiny": (50, 5)}
CASES = {
    replays.pair_name(case.loss, case.penalty): case
    for loss in (Squared(), Huber(1.5), Absolute())
    for case in (Case(loss), Case(loss, Ridge(), 0.1), Case(loss, Lasso(), share=0.1))
}


def draw(case: Case, n: int, p: int) -> Problem:
    """One problem in the paper's model, with correlated columns whatever the penalty."""
    drawer = Drawer(Case(penalty=Lasso(), lam=1.0).study(n, p).cells[0])
    problem = drawer.problem(generator(0), drawer.by_recursion)
    problem = dataclasses.replace(problem, loss=case.loss, penalty=case.penalty)
    lam = case.share * contest.zeroing_lam(problem) if case.share else case.lam or 0.0
    return dataclasses.replace(problem, lam=lam)


def objective(problem: Problem, coef: Array) -> float:
    """The objective, by the oracle's formulas."""
    return oracles.objective(*problem.parts, None, coef)


def scores(problem: Problem, coef: Array) -> Array:
    """The loss's slopes at a lasso fit. At a kink, those that best balance the penalty."""
    residual = problem.residual(coef)
    if not problem.loss.kinked:
        return loss_and_score(problem.loss, residual)[1]
    low, high = slope_range(problem.loss)
    kink, used = np.abs(residual) < 1e-7 * oracles.typical_size(problem.y), coef != 0
    score = np.where(residual > 0, high, low) * ~kink
    shortfall = problem.shrinkage.l1 * np.sign(coef) - problem.correlation(score)
    score[kink] = np.linalg.lstsq(problem.X[kink][:, used].T / len(score), shortfall[used])[0]
    return score


def reference_solution(problem: Problem) -> Array:
    """The oracle's minimiser. It factorises p × p matrices, so a wide X is first narrowed.

    A lasso keeps the columns that `fit` uses and the 200 that pull hardest on its residuals; a
    ridge keeps the span of the rows.
    """
    X, (n, p) = problem.X, problem.X.shape
    if p <= n or not problem.penalty:
        return contest.exact_solution(problem)
    if not problem.shrinkage.l1:
        basis = np.linalg.qr(X.T)[0]
        return basis @ contest.exact_solution(dataclasses.replace(problem, X=X @ basis))
    coef = contest.fit(problem).coef
    pull = np.abs(problem.correlation(scores(problem, coef)))
    kept = np.union1d(np.flatnonzero(coef), np.argsort(-pull)[:200])
    exact = np.zeros(p)
    exact[kept] = contest.exact_solution(dataclasses.replace(problem, X=X[:, kept]))
    return exact


def fastest_peer(problem: Problem, least: float) -> tuning.Winner | None:
    """The fastest peer that comes within `ACCURACY` of the least objective."""
    # An interpolating fit has objective zero, so the slack cannot be purely relative.
    ceiling = least * (1 + ACCURACY) + 1e-18 * objective(problem, np.zeros(problem.X.shape[1]))
    entrants = []
    for peer in tuning.peers_for(problem):
        convert = partial(tuning.converted, problem, np.float64, peer.order)
        trial = tuning.Trial(convert(), lambda coef: objective(problem, coef) <= ceiling)
        copy = 0.0 if trial.problem.X is problem.X else measure.best_seconds(convert, 0.02)
        entrants.append(tuning.Entrant(peer.name, peer, [trial], copy))
    return tuning.fastest(entrants, problem.time_limit)


def print_case(name: str, shape: str, orders: list[str]) -> None:
    """Measure and print one problem in each order."""
    drawn = tuning.converted(draw(CASES[name], *SHAPES[shape]), np.float64, None)
    least = objective(drawn, reference_solution(drawn))
    for order in orders:
        problem = tuning.converted(drawn, np.float64, order)
        fit = partial(contest.fit, problem)
        result = fit()
        ours = measure.best_seconds(fit)
        limit = max(PATIENCE * ours, LEAST_LIMIT)
        peer = fastest_peer(dataclasses.replace(problem, time_limit=limit), least)
        over = "> " if peer and peer.name == tuning.STOPPED else ""
        excess = (objective(problem, result.coef) - least) / max(least, 1e-9)
        floor = 0.8 if problem.loss.name == "squared" else 1.5
        ratio, verdict = measure.against(peer.seconds / ours, floor) if peer else ("", "")
        measure.print_row(
            name,
            f"{shape}, {order}",
            measure.figure(1e3 * ours),
            over + measure.figure(1e3 * peer.seconds) if peer else "",
            over + ratio,
            verdict,
            f"{max(excess, 0):.0e}" + " **unconverged**" * (not result.converged),
            peer or "none reaches the accuracy",
        )


def main() -> None:
    """Print the table."""
    options = measure.parser(__doc__)
    options.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    options.add_argument("--shape", nargs="+", choices=SHAPES, default=list(SHAPES))
    options.add_argument("--order", nargs="+", choices=["C", "F"], default=["C", "F"])
    arguments = measure.begin(options)
    measure.print_header(
        "case", "input", "fastsim, ms", "peer, ms", "ratio", "floor", "excess", "fastest peer"
    )
    for shape in arguments.shape:
        for name in arguments.case:
            if shape != "wide" or CASES[name].penalty or name == "squared+none":
                print_case(name, shape, arguments.order)


if __name__ == "__main__":
    main()
