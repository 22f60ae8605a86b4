"""Holds simulated risks against the oracle's, on the replayed draws."""

import itertools
from typing import NamedTuple

import numpy as np

from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from fastsim.status import Status
from fastsim.study import Cell
from tests import oracles

LOSSES = (Squared(), Huber(1.5), Absolute(), Quantile(0.8), LogCosh(), Power(1.4))
PENALTIES = (None, Ridge(), Lasso(), ElasticNet(0.5), GroupLasso(4))
PAIRS = tuple(itertools.product(LOSSES, PENALTIES))


def pair_name(loss, penalty):
    return f"{loss.name}+{penalty.name if penalty else 'none'}"


def solvers_for(loss, penalty, wide=False, intercept=False):
    """The solvers that must serve the pair when they are forced."""
    name = penalty.name if penalty else "none"
    serves = {
        "cg": not loss.kinked and name in ("none", "ridge"),
        "amp": not (loss.kinked and name in ("none", "lasso")),
        "cd": not loss.kinked or name == "ridge",
        "irls": True,
    }
    if wide and not penalty:
        return ["irls"] if intercept else ["cg", "irls"]
    return [solver for solver, able in serves.items() if able]


def chains_in(plan):
    return [chain for batch in plan.batches for chain in batch.chains]


def ladders_in(plan):
    """Each cell's list of rungs, which may be changed until a simulator first runs the plan."""
    return [rungs for batch in plan.batches for rungs in batch.ladders.values()]


def unrescued(study):
    """A simulator with each cell's first solver alone, since a rescue would hide its faults."""
    plan = plan_study(study)
    for rungs in ladders_in(plan):
        rungs[:] = [rung for rung in rungs if rung.solver == rungs[0].solver]
    return Simulator(study, plan)


class Audit(NamedTuple):
    """One simulated fit: the relative error of its risk, and its status."""

    cell: Cell
    replication: int
    error: float
    status: Status

    def __repr__(self):
        where = f"{self.cell.estimator} {self.cell.point} replication {self.replication}"
        return f"{where}: off by {self.error:.1e}, {self.status.label}"


def exact_risk(cell, replay, precision=np.float64, start=None):
    """The risk of the oracle's fit to the replayed draw."""
    intercept = [replay.intercept - cell.true_intercept] * cell.intercept
    start = np.append(replay.error if start is None else start, intercept)
    noise = replay.noise + (0.0 if cell.intercept else cell.true_intercept)
    problem = replay.X, noise, cell.loss, cell.penalty, cell.lam
    error = oracles.solve_weighted(*problem, start, precision, cell.delta, intercept=cell.intercept)
    return cell.covariance.quadratic(error[: cell.p].astype(float)) / cell.p


def audit(simulator, cells, replications, use_cvxpy=False, precision=np.float64):
    """An `Audit` for each cell of the first replications."""
    columns = simulator.run(0, replications).columns
    audits = []
    for (index, cell), replication in itertools.product(enumerate(cells), range(replications)):
        replay, start = simulator.replay(index, replication), None
        if use_cvxpy:
            problem = (replay.X, replay.y, cell.loss, cell.penalty, cell.lam, cell.center)
            start = oracles.solve(*problem) - cell.beta
        exact = exact_risk(cell, replay, precision, start)
        distance = abs(columns["risk"][index, replication] - exact) / (exact or 1.0)
        status = Status(columns["status"][index, replication])
        audits.append(Audit(cell, replication, distance, status))
    return audits


def failures(audits, tol):
    """The fits that did not converge or are not within `tol`."""
    return [fit for fit in audits if fit.status != Status.CONVERGED or not fit.error <= tol]
