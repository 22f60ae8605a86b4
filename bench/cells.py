"""Times each headline cell through `fastsim.run`, with a real store, beside its fastest peer.

Both sides draw their data. Peers are tuned to the loosest tolerance that gives the risk to 1e-4;
fastsim runs at its default of 1e-5, and "error" is its worst on replayed fits. The ratio "at 1e-4"
gives it the peers' accuracy. A run's one-off cost (predictions, decompositions, an empty store) is
shown apart, as the peers' is left out.
"""

from dataclasses import replace

from bench import contest, measure
from bench.contest import Case
from fastsim.losses import Absolute, Huber, Squared
from fastsim.penalties import Lasso, Ridge
from fastsim.simulate.plan import plan_study
from fastsim.study import Study
from tests import replays

SIZES = {"2000x1000": (2000, 1000), "200x100": (200, 100)}

# Each case, and the least ratio that it should reach at each size.
CELLS = {
    "huber-ridge": (Case(Huber(1.5), Ridge(), 0.1), 97, 20),
    "huber-ridge-scale100": (Case(Huber(1.5), Ridge(), 0.1, scale=100), 80, 20),
    "ridge": (Case(Squared(), Ridge(), 0.1), 60, 6),
    "ols": (Case(), 30, 5),
    "lasso-0.1": (Case(Squared(), Lasso(), share=0.1), 15, 5),
    "lasso-0.01": (Case(Squared(), Lasso(), share=0.01), 4, 3),
    "huber-lasso": (Case(Huber(1.5), Lasso(), share=0.1), 10, 8),
    "huber-lasso-scale100": (Case(Huber(1.5), Lasso(), share=0.1, scale=100), 10, 8),
    "absolute-ridge": (Case(Absolute(), Ridge(), 0.1), 15, 10),
    "absolute-lasso": (Case(Absolute(), Lasso(), share=0.1), 5, 2),
    "absolute": (Case(Absolute()), 5, 2),
    "huber-ridge-dense": (Case(Huber(1.5), Ridge(), 0.1, engine="dense"), 4, 10),
    "huber-ridge-rademacher": (Case(Huber(1.5), Ridge(), 0.1, entries="rademacher"), 4, 10),
}


def draws_for(case: Case, n: int) -> int:
    """How many draws accuracy is checked on: fewer where one takes seconds."""
    is_slow = not isinstance(case.penalty, Ridge) and (case.loss.kinked or case.scale > 1)
    return 6 if n < 1000 else 1 if is_slow else 3


def time_checked(study: Study, draws: int, budget: float) -> tuple[contest.Timing, str]:
    """The timing, and the worst error of replayed fits with any fault marked."""
    timing = contest.time_stored(study, budget)
    error = max(fit.error for fit in replays.audit(contest.compiled(study), study.cells, draws))
    faults = " **above tol**" * (not error <= study.tol)
    faults += f" **{timing.unconverged} unconverged**" * (timing.unconverged > 0)
    return timing, f"{error:.0e}{faults}"


def print_cell(name: str, size: str, budget: float) -> None:
    """Measure and print one row."""
    case, *floors = CELLS[name]
    study = case.study(*SIZES[size])
    draws = draws_for(case, study.cells[0].n)
    ours, remark = time_checked(study, draws, budget)
    equal, equal_remark = time_checked(replace(study, tol=contest.PEER_ACCURACY), draws, budget)
    route = plan_study(study).routes[0]
    peer = contest.fastest_peer(study.cells[0], draws)
    assert peer, f"no peer reaches the accuracy on {name}"
    measure.print_row(
        name,
        size.replace("x", " × "),
        measure.figure(1e3 * ours.seconds),
        measure.figure(1e3 * peer.seconds),
        *measure.against(peer.seconds / ours.seconds, floors[list(SIZES).index(size)]),
        remark,
        f"{measure.figure(peer.seconds / equal.seconds)}×",
        equal_remark,
        f"{ours.set_up:.2f}",
        f"{route.engine} {route.solver}",
        peer,
    )


def main() -> None:
    """Print the table."""
    options = measure.parser(__doc__)
    options.add_argument("--cell", nargs="+", choices=CELLS, default=list(CELLS), metavar="NAME")
    options.add_argument("--size", nargs="+", choices=SIZES, default=list(SIZES))
    options.add_argument("--seconds", type=float, default=1.5, help="of each fastsim run")
    options.epilog = f"cells: {', '.join(CELLS)}"
    arguments = measure.begin(options)
    measure.print_header(
        "cell", "size", "fastsim, ms", "peer, ms", "ratio", "floor", "error", "at 1e-4", "error",
        "set-up, s", "route", "fastest peer",
    )  # fmt: skip
    for size in arguments.size:
        for name in arguments.cell:
            print_cell(name, size, arguments.seconds)


if __name__ == "__main__":
    main()
