"""One cell of a study, timed in fastsim and in its fastest peer."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastsim
from bench import measure, tuning
from bench.draws import Basis, Drawer, generator
from bench.peers import Array, Problem, loss_and_score, slope_range
from fastsim.losses import Loss, Squared
from fastsim.model.noise import NoiseLaw, StudentT
from fastsim.penalties import Penalty
from fastsim.simulate.simulator import Simulator
from fastsim.study import Cell, Design, Estimator, Noise, Study
from tests import oracles

PEER_ACCURACY = 1e-4


@dataclasses.dataclass(frozen=True)
class Case:
    """A study of one cell, by default in the paper's model. `share` gives λ as a share of λmax."""

    loss: Loss = dataclasses.field(default_factory=Squared)
    penalty: Penalty | None = None
    lam: float | None = None
    share: float | None = None
    scale: float = 1.0
    law: NoiseLaw = dataclasses.field(default_factory=lambda: StudentT(1.5))
    rho: float = 0.5
    entries: str = "gaussian"
    engine: str = "auto"
    solver: str = "auto"

    def study(self, n: int, p: int) -> Study:
        """The case at one size."""
        lam = self.lam if self.share is None else self.share * self.zeroing_lam(n, p)
        return Study(
            design=Design(n=n, p=p, covariance="ar1", rho=self.rho, entries=self.entries),
            noise=Noise(self.law, winsorize=True, scale=self.scale),
            estimators={"case": Estimator(self.loss, self.penalty, lam, solver=self.solver)},
            engine=self.engine,
            seed=1,
        )

    def zeroing_lam(self, n: int, p: int) -> float:
        """The lasso's λmax, as its median over a few draws."""
        drawer = Drawer(dataclasses.replace(self, lam=1.0, share=None).study(n, p).cells[0])
        problems = (drawer.problem(generator(seed), drawer.methods[-1]) for seed in range(5))
        return float(np.median([zeroing_lam(problem) for problem in problems]))


def zeroing_lam(problem: Problem) -> float:
    """The least λ at which the lasso's solution is zero."""
    if problem.loss.kinked:
        low, high = slope_range(problem.loss)
        score = np.where(problem.y > 0, high, low)
    else:
        score = loss_and_score(problem.loss, problem.y)[1]
    return float(np.abs(problem.correlation(score)).max())


class Timing(NamedTuple):
    """What a run costs for each replication, and once: predictions, set-up and the empty store."""

    seconds: float
    set_up: float
    unconverged: int


def run_stored(study: Study) -> tuple[float, int]:
    """The seconds that `fastsim.run` takes on one thread, and the count of unconverged fits."""
    with tempfile.TemporaryDirectory() as directory:
        start = measure.clock()
        results = fastsim.run(study, Path(directory, "bench.h5"), threads=1, progress=False)
        elapsed = measure.clock() - start
        return elapsed, sum(row["unconverged"] for row in results.summary_rows("risk"))


def time_stored(study: Study, budget: float) -> Timing:
    """Time a run that takes about `budget` seconds, against a run of one replication."""
    count = max(2, round(budget / time_simulated(study, budget / 20)))
    set_up = min(run_stored(study.with_replications(1))[0] for _ in range(2))
    elapsed, unconverged = run_stored(study.with_replications(count + 1))
    return Timing((elapsed - set_up) / count, set_up, unconverged)


def compiled(study: Study) -> Simulator:
    """A simulator that is ready to run."""
    simulator = Simulator(study)
    simulator.compile()
    return simulator


def time_simulated(study: Study, budget: float) -> float:
    """Seconds a replication without a store, from the first run to outlast the budget."""
    simulator, count = compiled(study), 1
    # A rare path may compile on first use, which the second timing then leaves out.
    while (elapsed := measure.seconds(partial(simulator.run, 0, count))) < budget / 2:
        count = int(count * min(10, max(2, budget / 2 / max(elapsed, 1e-6))))
    return min(elapsed, measure.seconds(partial(simulator.run, 0, count))) / count


def fit(problem: Problem) -> Any:
    """`fastsim.fit` on the problem."""
    X, y, loss, penalty, lam = problem.parts
    return fastsim.fit(X, y, loss=loss, penalty=penalty, lam=lam)


def exact_solution(problem: Problem) -> Array:
    """The oracle's certified minimiser, from a start that saves it time and decides nothing."""
    problem = dataclasses.replace(problem, X=np.asarray(problem.X, float))
    return oracles.solve(*problem.parts, start=fit(problem).coef)


def risk_trial(problem: Problem, basis: Basis) -> tuning.Trial:
    """The problem, with the demand that the risk be right to `PEER_ACCURACY`."""
    exact = basis.risk(exact_solution(problem))
    return tuning.Trial(problem, lambda coef: abs(basis.risk(coef) / exact - 1) <= PEER_ACCURACY)


def fastest_peer(cell: Cell, draws: int) -> tuning.Winner | None:
    """The peer with the fewest seconds a replication, its draws included."""
    drawer = Drawer(cell)
    methods = [min(drawer.methods, key=lambda method: drawer.seconds(method, np.float32, None))]
    if cell.entries.name != "gaussian":
        methods.append(drawer.as_operator)
    return tuning.fastest([one for method in methods for one in entrants(drawer, method, draws)])


def fastest_on(trial: tuning.Trial) -> tuning.Winner:
    """The peer with the fewest seconds on one problem, whose X it is given in its own precision."""
    problem, accepts = trial
    winner = tuning.fastest(
        [
            tuning.Entrant(
                peer.name,
                peer,
                [tuning.Trial(tuning.converted(problem, precision, peer.order), accepts)],
                0.0,
            )
            for peer in tuning.peers_for(problem)
            for precision in peer.precisions
        ]
    )
    assert winner
    return winner


def entrants(drawer: Drawer, method: Callable, draws: int) -> Iterator[tuning.Entrant]:
    """Each peer in each precision, on designs drawn by one method."""
    problems = [drawer.problem(generator(seed), method) for seed in range(draws)]
    trials = [risk_trial(problem, drawer.basis) for problem in problems]
    is_operator = method == drawer.as_operator

    @cache
    def prepared(precision: type, order: str | None) -> tuple[list[tuning.Trial], float]:
        converted = [
            tuning.Trial(tuning.converted(problem, precision, order), accepts)
            for problem, accepts in trials
        ]
        return converted, drawer.seconds(method, precision, order)

    for peer in tuning.peers_for(problems[0]):
        for precision in peer.precisions:
            if not is_operator or (peer.takes_operator and precision is np.float32):
                name = f"{peer.name}, {np.dtype(precision)}{', Σ^½ as an operator' * is_operator}"
                yield tuning.Entrant(name, peer, *prepared(precision, peer.order))
