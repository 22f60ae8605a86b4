"""The simulator's fits, made on arrays that a test holds, which no change of draws can alter."""

import ctypes
from types import SimpleNamespace

import numpy as np

from fastsim.jit.matrices import as_matrix
from fastsim.metrics import METRICS, wanted_metrics
from fastsim.simulate.plan import plan_study
from fastsim.simulate.replication import replicate
from fastsim.simulate.stage import Stage
from fastsim.status import Status
from tests.replays import Audit, exact_risk

# Takes the place of a noise law's sampler, and leaves the noise as it finds it.
_LEAVE_ALONE = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: 0)


def audit_on(study, X, noise, rescued=True):
    """An `Audit` for each cell of a dense study, with this X and this noise at unit scale."""
    (batch,) = plan_study(study).batches
    for rungs in batch.ladders.values():
        rungs[:] = [rung._replace(explicit=True) for rung in rungs[: None if rescued else 1]]
    stage = Stage([batch], study, wanted_metrics(study.cells))
    tasks, memory = stage.tasks(rescuers=True), stage.memory(True, cancelled=np.zeros(1))
    tasks.fits["fresh"] = False
    tasks.sources["sampler"] = ctypes.cast(_LEAVE_ALONE, ctypes.c_void_p).value
    tasks.sources["clip"] = np.inf
    columns = as_matrix(np.ascontiguousarray(np.c_[X, np.ones(len(X))].T))
    memory = memory._replace(design=memory.design._replace(matrix=columns))
    memory.design.draw.noise[:], memory.design.draw.state["written"] = noise, True
    scales = memory.design.draw.row_scales
    scales[:] = np.sqrt(np.mean(X**2, axis=1))[: scales.size]
    records = stage.records(1, coefficients=False, errors=True)
    replicate(tasks, memory, records, np.arange(1), 0, False)

    audits = {}  # The parts of a linear chain come before its cells, which replace them.
    for task, values, errors in zip(stage.fits, records.metrics, records.errors, strict=True):
        cell, found = study.cells[task.place], dict(zip(METRICS, values[0], strict=True))
        replay = {"X": X, "noise": cell.scale * noise, "intercept": found["intercept"]}
        exact = exact_risk(cell, SimpleNamespace(**replay), start=errors[0])
        audits[task.place] = Audit(cell, 0, abs(found["risk"] / exact - 1), Status(found["status"]))
    return list(audits.values())


def assert_same_draw(replay, first_response):
    """Fails, where a test would otherwise pass for nothing, once its seed gives other data."""
    assert np.isclose(replay.y[0], first_response, rtol=1e-5), "this seed no longer holds the fault"
