"""Times whole studies, with one X for all their cells, beside their fastest tuned peers.

Each side draws its data. A peer runs at the loosest tolerance that gives the risk of every fit to
1e-4, and fastsim at its default. The five-fold rows have β = (3, 1.5, 0, 0, 2, 0, …), t(3) noise,
an intercept, and 50 values of λ down to 0.03 of the least that gives zero.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fastsim
from bench import contest, measure, path_peers, peers
from bench.draws import Drawer, generator
from bench.path_peers import Data
from bench.peers import Array, Problem
from fastsim import SCAD, Absolute, Design, Estimator, Huber, Lasso, Noise, Ridge, Squared, Study

SIZES = [(100, 400), (200, 1000), (2000, 1000)]
# For each kind: its loss and penalty, and its floor at each size.
SELECTIONS = {
    "lasso": (Squared(), Lasso(), (4, 4, 4)),
    "huber": (Huber(1.5), Lasso(), (15, 15, 5)),
    "absolute": (Absolute(), Lasso(), (30, 30)),
    "scad": (Squared(), SCAD(), (2, 2)),
}
Row = tuple[str, float, float, float, str]


def paper_study(**estimators: Estimator) -> Study:
    """Estimators in the paper's model."""
    noise = Noise(fastsim.StudentT(1.5), winsorize=True)
    return Study(design=Design(2000, 1000, None, "ar1", 0.5), noise=noise, estimators=estimators)


def sparse_study(n: int, p: int, estimator: Estimator) -> Study:
    """An estimator in the model of the five-fold rows."""
    return Study(
        design=Design(n, p, None, "ar1", 0.5),
        signal=fastsim.Signal(beta=[3, 1.5, 0, 0, 2]),
        noise=Noise(fastsim.StudentT(3)),
        estimators={"case": estimator},
    )


def three_estimators(budget: float) -> Iterator[Row]:
    """The peer draws X once, and gives it to the fastest solver of each cell."""
    lam = 0.1 * contest.Case(Squared(), Lasso()).zeroing_lam(2000, 1000)
    study = paper_study(
        huber=Estimator(Huber(1.5), Ridge(), 0.1),
        lasso=Estimator(Squared(), Lasso(), lam),
        ridge=Estimator(Squared(), Ridge(), 0.1),
    )
    drawer = Drawer(study.cells[1])
    X, y, *_ = drawer.problem(generator(0), drawer.by_recursion).parts
    seconds = drawer.seconds(drawer.by_recursion, np.float32, "F")
    for cell in study.cells:
        trial = contest.risk_trial(Problem(X, y, cell.loss, cell.penalty, cell.lam), drawer.basis)
        seconds += contest.fastest_on(trial).seconds
    ours = contest.time_stored(study, budget).seconds
    yield "Huber + ridge, ridge and lasso", ours, seconds, 20, "SciPy and scikit-learn"


def ridge_path(budget: float) -> Iterator[Row]:
    """Huber + ridge at 25 values of λ from 3 to 0.03."""
    study = paper_study(huber=Estimator(Huber(1.5), Ridge(), np.geomspace(3, 0.03, 25)))
    cells, drawer = study.cells, Drawer(study.cells[0])
    X, y, *_ = drawer.problem(generator(0), drawer.in_eigenbasis).parts
    problems = [Problem(X, y, cell.loss, cell.penalty, cell.lam) for cell in reversed(cells)]
    trials = [contest.risk_trial(problem, drawer.basis) for problem in problems]

    def path(tolerance: float) -> list[Array]:
        fits = [np.zeros(X.shape[1])]
        for problem in problems:
            fits.append(peers.warm_quasi_newton(problem, tolerance, fits[-1]))
        return fits[1:]

    tolerance = next(
        each
        for each in np.geomspace(1e-2, 1e-7, 21)
        if all(trial.accepts(fit) for trial, fit in zip(trials, path(each), strict=True))
    )
    seconds = measure.best_seconds(partial(path, tolerance), 0.5)
    seconds += drawer.seconds(drawer.in_eigenbasis, np.float32, "F")
    ours = contest.time_stored(study, budget).seconds
    yield "Huber + ridge at 25 λ", ours, seconds, 8, "L-BFGS-B, warm, float32"


def five_fold(kind: str, n: int, p: int, budget: float) -> Iterator[Row]:
    """Selection in a study, and then as one call of `fit`, which draws nothing."""
    loss, penalty, floors = SELECTIONS[kind]
    floor, drawer = (
        floors[SIZES.index((n, p))],
        Drawer(sparse_study(n, p, Estimator(loss, Lasso(), 1)).cells[0]),
    )
    problem = drawer.problem(generator(0), drawer.by_recursion)
    X = np.asarray(problem.X, float)
    X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    top = contest.zeroing_lam(Problem(X, problem.y - np.median(problem.y), loss, Lasso(), 1.0))
    data = Data(X, problem.y, top * np.geomspace(1, 0.03, 50))
    draw = drawer.seconds(drawer.by_recursion, np.float32, "F")

    def ours(rule: str) -> float:
        estimator = Estimator(loss, penalty, data.lams, intercept=True, select=rule)
        return contest.time_stored(sparse_study(n, p, estimator), budget).seconds

    timed = dict(_timed_peers(kind, data, drawer))
    name, study = min(timed, key=timed.__getitem__), ours("cv")
    yield f"five-fold {kind}", study, timed[name] + draw, floor, name
    call = partial(fastsim.fit, X, data.y, loss, penalty, data.lams, intercept=True, select="cv")
    yield "the same by `fit`", measure.best_seconds(call, 1.0), timed[name], 0, name
    if kind in ("lasso", "huber"):
        yield "the same by `loo`", ours("loo"), timed[name] + draw, 0, name
    for peer in path_peers.r_peers("hqreg_huber") if kind == "huber" else ():
        yield "against a looser peer", study, peer.seconds(data, 0) + draw, 2, "R hqreg, default"


def _timed_peers(kind: str, data: Data, drawer: Drawer) -> Iterator[tuple[str, float]]:
    """hqreg only approximates the absolute loss, so it keeps its default. A peer reaches SCAD's
    local minima in its own way, so it is held to its own tightest fits.
    """
    loss, penalty, _ = SELECTIONS[kind]
    for peer in path_peers.peers_of(kind):
        if kind == "absolute":
            yield f"{peer.name}, default", peer.seconds(data, 0)
            continue
        fits = (fastsim.fit(*data[:2], loss, penalty, lam, intercept=True) for lam in data.lams)
        exact = peer.path(data, 1e-9) if kind == "scad" else [fit.coef for fit in fits]
        risks = np.array(list(map(drawer.basis.risk, exact)))

        def accepts(coefs: Array, risks: Array = risks) -> bool:
            found = np.array(list(map(drawer.basis.risk, coefs)))
            return len(found) == len(risks) and np.allclose(found, risks, contest.PEER_ACCURACY, 0)

        if (tolerance := path_peers.loosest(peer, data, accepts)) is not None:
            yield peer.name, peer.seconds(data, tolerance)


def main() -> None:
    """Print the table."""
    options = measure.parser(__doc__)
    names = ["three", "path", *SELECTIONS]
    options.add_argument("--study", nargs="+", choices=names, default=names)
    options.add_argument("--seconds", type=float, default=1.5, help="of each fastsim run")
    arguments = measure.begin(options)
    measure.print_header(
        "study", "size", "fastsim, ms", "peer, ms", "ratio", "floor", "fastest peer"
    )
    for name in arguments.study:
        whole = {"three": three_estimators, "path": ridge_path}.get(name)
        for n, p in SIZES[-1:] if whole else SIZES[: len(SELECTIONS[name][2])]:
            rows = whole(arguments.seconds) if whole else five_fold(name, n, p, arguments.seconds)
            for label, ours, theirs, floor, peer in rows:
                ratio, least = measure.against(theirs / ours, floor)
                times = (measure.figure(1e3 * each) for each in (ours, theirs))
                measure.print_row(label, f"{n} × {p}", *times, ratio, least * bool(floor), peer)


if __name__ == "__main__":
    main()
