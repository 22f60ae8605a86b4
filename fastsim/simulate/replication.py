"""The compiled loop over replications: draw, fit, escalate if need be, and record."""

import math
from typing import Any

from fastsim.designs.completion import complete
from fastsim.designs.design import draw_afresh, written_out
from fastsim.jit.compiler import lean, lean_kernel
from fastsim.jit.system import clock
from fastsim.jit.vectors import Vector, assign, combine, dot, fill
from fastsim.losses.compiled import CompiledLoss
from fastsim.penalties import Shrinkage
from fastsim.sampling import streams
from fastsim.sampling.noise import sample_noise
from fastsim.simulate.script import SOURCE_DRAWN, WRITTEN, Bench, Results, Script, Start
from fastsim.solvers.convergence import (
    CONVERGED,
    ITERATIONS,
    NON_FINITE,
    SQUARED_ERROR,
    STALLED,
    STEP_LIMIT,
    begin,
    count_iteration,
    measure,
    status_of,
)
from fastsim.solvers.krylov import Spaces, solve_shared
from fastsim.solvers.problem import Goal, Problem, solve
from fastsim.solvers.rounding import DOUBLE_ROUNDING

UNEQUIPPED = -1
# A solver that is stalled by rounding gets further from a fresh residual.
RESTARTS = 3


@lean
def _write_out(bench: Bench) -> None:
    if not bench.state[WRITTEN]:
        complete(bench.completion, (bench.design, bench.draws, bench.scratch))
        bench.state[WRITTEN] = True


@lean
def _scale_noise(script: Script, scale: float, bench: Bench) -> int:
    """Fill `bench.noise` as the design now has its rows; return how many those are."""
    if not script.turned or bench.state[WRITTEN]:
        assign(bench.noise, scale, bench.draws)
        return bench.noise.size
    rows = bench.design.draw.panel
    fill(bench.noise[:rows], 0.0)
    bench.noise[0] = scale * math.sqrt(rows * bench.energy[0])
    return rows


@lean
def _pose(script: Script, index: int, level: int, bench: Bench) -> Problem:
    """The task as one rung of its ladder sees it."""
    task, rung, design = script.tasks[index], script.rungs[index, level], bench.design
    draw, rounding, limit = design.draw, script.rounding, rung.step_limit
    # Once a lazy design is filled in, it has nothing more to reveal.
    if rung.explicit or (draw.capacity > 0 and bench.state[WRITTEN]):
        _write_out(bench)
        design, rounding = written_out(design, bench.explicit), DOUBLE_ROUNDING
    elif draw.capacity > 0:
        limit = min(limit, draw.capacity - max(draw.revealed[0], draw.revealed[1]) - 2)
    return Problem(
        design,
        CompiledLoss(task.loss, script.parameters[index], task.kinked, task.quadratic),
        Shrinkage(task.l1, task.l2, task.group_size),
        script.truths[task.truth],
        bench.noise[: _scale_noise(script, task.scale, bench)],
        Goal(task.distance, script.tol, rounding, limit, rung.hasty, True),
    )


@lean
def _climb(script: Script, index: int, bench: Bench) -> int:
    """Try each solver of the task's ladder on the same draw; return an outcome or `UNEQUIPPED`."""
    task, work = script.tasks[index], bench.work
    status, level, restarts = STEP_LIMIT, 0, 0
    while level < script.rungs.shape[1] and script.rungs[index, level].step_limit > 0:
        solver = script.rungs[index, level].solver
        if solver == 0:
            return UNEQUIPPED
        # A solver that has run away leaves nothing to start from.
        if status == NON_FINITE or not work.progress[SQUARED_ERROR] < 1e30 * (1 + task.scale**2):
            fill(work.coef, 0.0)
            measure(bench.design.metric, script.truths[task.truth], work)
        problem = _pose(script, index, level, bench)
        status = solve(solver, (problem, work)) if problem.goal.step_limit > 0 else STEP_LIMIT
        if status == CONVERGED or work.cancelled[0]:
            break
        restarts = restarts + 1 if status == STALLED and restarts < RESTARTS else 0
        level += restarts == 0
    return status


@lean
def _fit(script: Script, index: int, bench: Bench) -> int:
    task, work, metric = script.tasks[index], bench.work, bench.design.metric
    truth = script.truths[task.truth]
    if task.start == Start.CENTRE.value or task.spaces:
        fill(work.coef, 0.0)
    elif task.start == Start.COMBINED.value:
        combine(work.coef, 1.0, bench.parts[0], task.scale, bench.parts[1])
        combine(work.coef, 1.0, work.coef, 1.0, truth)
    begin(metric, truth, work)
    if task.start == Start.COMBINED.value:
        # The parts are solved to half the distance, which is enough unless they cancel.
        size = bench.part_sizes[0] + task.scale * bench.part_sizes[1]
        if size <= 2 * math.sqrt(work.progress[SQUARED_ERROR]) < math.inf:
            count_iteration(metric, truth, work)
            return CONVERGED
    elif task.spaces:
        spaces = Spaces(task.spaces, task.depth, task.start == Start.NEW_SPACES.value, bench.spaces)
        problem = _pose(script, index, 0, bench)
        if solve_shared(bench.krylov, (problem, work, spaces)) == CONVERGED:
            return CONVERGED
        # Its rounding error lies along the softest directions, where a solver would miss it.
        fill(work.coef, 0.0)
        measure(metric, truth, work)
    status = _climb(script, index, bench)
    measure(metric, truth, work)
    return status


@lean
def _draw(script: Script, index: int, replication: int, bench: Bench) -> None:
    task = script.tasks[index]
    if index == 0 or task.fresh:
        streams.start(bench.design.draw.stream, script.key, replication)
        draw_afresh(bench.design)
        bench.state[WRITTEN] = False
    if index == 0 or task.source != bench.state[SOURCE_DRAWN]:
        sample_noise(script.sources[task.source], replication, bench.noise_stream, bench.draws)
        bench.energy[0] = dot(bench.draws, bench.draws) / bench.draws.size
        bench.state[SOURCE_DRAWN] = task.source


@lean
def _keep(task: Any, status: int, row: int, bench: Bench, results: Results) -> None:
    work, cell = bench.work, task.cell
    p, squared_error = work.coef.size, work.progress[SQUARED_ERROR]
    error = work.columns[-2, :p]
    if cell < 0:
        assign(bench.parts[-1 - cell], 1.0, error)
        bench.part_sizes[-1 - cell] = math.sqrt(squared_error) if status == CONVERGED else math.inf
        return
    results.risk[cell, row] = squared_error / p
    results.l2_error[cell, row] = dot(error, error)
    results.noise_energy[cell, row] = task.scale * task.scale * bench.energy[0]
    results.iterations[cell, row] = work.progress[ITERATIONS]
    results.status[cell, row] = status_of(status)
    if results.trace.size:
        assign(results.trace[cell, row], 1 / p, work.trace)


@lean_kernel
def replicate(
    script: Script, bench: Bench, results: Results, numbers: Vector, row: int, write_out: bool
) -> int:
    """Simulate the numbered replications from `row` on, leaving the last X written out if asked.

    Returns the row at which it was cancelled or needed a solver that it lacks, or their count.
    """
    before = clock()
    for current in range(row, numbers.size):
        for index in range(script.tasks.size):
            _draw(script, index, numbers[current], bench)
            status = _fit(script, index, bench)
            if status == UNEQUIPPED or bench.work.cancelled[0]:
                return current
            _keep(script.tasks[index], status, current, bench, results)
            if results.coefs.size:
                assign(results.coefs[index, current], 1.0, bench.work.coef)
            now = clock()
            results.nanoseconds[index] += max(now - before, 0)
            before = now
    if write_out:
        _write_out(bench)
    return numbers.size
