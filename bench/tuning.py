"""Finds the fastest peer for some problems, at the loosest tolerance that is accurate on all."""

import dataclasses
import heapq
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from bench import measure, peers, quantreg
from bench.peers import EXACT, Array, Peer, Problem

DOUBLE = (np.float64,)
SMALL = 50_000  # entries of X, beyond which some peers are known to take far too long
STOPPED = "all stopped unfinished"


class Trial(NamedTuple):
    """A problem, and the test that an answer to it must pass."""

    problem: Any
    accepts: Callable[[Array], bool]


class Entrant(NamedTuple):
    """A peer with its trials in the form it takes, and the seconds that making one costs."""

    name: str
    peer: Peer
    trials: Sequence[Trial]
    overhead: float = 0.0


class Winner(NamedTuple):
    """The fastest accurate entrant, and its seconds a problem with the overhead."""

    name: str
    tolerance: float
    seconds: float

    def __str__(self) -> str:
        return self.name + (f", tol {self.tolerance:.0e}" if self.tolerance else "")


def peers_for(problem: Problem) -> Iterator[Peer]:
    """Every peer that serves the problem."""
    return kinked_peers(problem) if problem.loss.kinked else smooth_peers(problem)


def quasi_newton_peers(name: str, solve: Callable) -> Iterator[Peer]:
    """L-BFGS-B with a short and with a long memory."""
    for memory in (5, 20):
        yield Peer(f"{name}, maxcor {memory}", partial(solve, memory=memory), takes_operator=True)


def smooth_peers(problem: Problem) -> Iterator[Peer]:
    """The peers for a differentiable loss."""
    (l1, _, group_size), (n, p) = problem.shrinkage, problem.X.shape
    if group_size > 1:
        yield Peer("NumPy FISTA", peers.accelerated_gradient, takes_operator=True)
    elif problem.loss.name == "squared" and not l1:
        yield Peer("syrk + posv", peers.cholesky, tolerances=EXACT)
        yield Peer("SciPy CG", peers.conjugate_gradients, takes_operator=True)
    elif problem.loss.name == "squared":
        yield Peer("scikit-learn", partial(peers.coordinate_path, gram=False), order="F")
        if p <= n:
            yield Peer("scikit-learn, Gram", partial(peers.coordinate_path, gram=True))
    elif not l1:
        yield from quasi_newton_peers("L-BFGS-B", peers.quasi_newton)
    if l1 and group_size == 1:
        yield from quasi_newton_peers("L-BFGS-B on b⁺ − b⁻", peers.split_quasi_newton)
    if problem.loss.name == "huber" and group_size == 1 and find_spec("skglm"):
        for size in (10, p) if l1 else (p,):
            yield Peer("skglm", partial(peers.anderson_descent, working_set=size), DOUBLE, "F")


def kinked_peers(problem: Problem) -> Iterator[Peer]:
    """The peers for the absolute and quantile losses."""
    (l1, l2, group_size), (n, p) = problem.shrinkage, problem.X.shape
    if group_size > 1:
        yield Peer("cvxpy + Clarabel", peers.conic, DOUBLE, tolerances=EXACT)
    elif l2:
        yield from quasi_newton_peers("L-BFGS-B on the dual", peers.dual_quasi_newton)
        if problem.loss.name == "absolute" and not l1:
            yield Peer("LinearSVR", peers.support_vectors, DOUBLE, "C")
    else:
        session = quantreg.session()
        if session is None or n * p <= SMALL or p > 2 * n:
            yield Peer("HiGHS", peers.linear_program, DOUBLE, tolerances=EXACT)
        if session is not None:
            yield from map(session.peer, quantreg_methods(n, p, penalised=l1 > 0))


def quantreg_methods(n: int, p: int, penalised: bool) -> list[str]:
    """The interior point method, with the simplex if small and with preprocessing if tall."""
    if penalised:
        return ["rq.fit.lasso"]
    return ["rq.fit.fnb", *["rq.fit.br"] * (n * p <= SMALL), *["rq.fit.pfn"] * (n > 100 * p)]


def converted(problem: Problem, precision: type, order: str | None) -> Problem:
    """The problem with X as a peer needs it, copied only if it must be."""
    if not isinstance(problem.X, np.ndarray):
        return problem
    return dataclasses.replace(problem, X=np.asarray(problem.X, precision, order))  # type: ignore


def attempt(entrant: Entrant, tolerance: float) -> tuple[float, bool]:
    """Mean seconds a solve, up to the first trial that fails, and whether all passed."""
    peer, times = entrant.peer, []
    for problem, accepts in entrant.trials:
        start = measure.clock()
        coef = peer.solve(problem, tolerance)
        elapsed = peer.own_seconds() if peer.own_seconds else measure.clock() - start
        passed = accepts(coef)
        if passed and not peer.own_seconds and elapsed < 0.2:
            elapsed = min(
                elapsed, measure.best_seconds(partial(peer.solve, problem, tolerance), 0.01)
            )
        times.append(elapsed)
        if not passed:
            return min(times), False
    return float(np.mean(times)), True


def fastest(entrants: Sequence[Entrant], limit: float = np.inf) -> Winner | None:
    """The winner, or None if no peer reaches the accuracy; `STOPPED` if none does in `limit`.

    A tighter tolerance takes longer, so always tightening the entrant that is fastest so far
    finds the winner without ever running a slow peer to the end.
    """
    queue = [(entrant.overhead, index, 0, False) for index, entrant in enumerate(entrants)]
    heapq.heapify(queue)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        while queue:
            seconds, index, rung, passed = heapq.heappop(queue)
            entrant = entrants[index]
            if passed:
                return Winner(entrant.name, entrant.peer.tolerances[rung - 1], seconds)
            if seconds >= limit:
                return Winner(STOPPED, 0.0, limit)
            if rung < len(entrant.peer.tolerances):
                seconds, passed = attempt(entrant, entrant.peer.tolerances[rung])
                heapq.heappush(queue, (entrant.overhead + seconds, index, rung + 1, passed))
    return None
