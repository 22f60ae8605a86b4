"""The compiled loop over replications: draw a data set, solve, check, measure and record."""

import math
from typing import Any

from fastsim.designs.completion import written_out
from fastsim.designs.design import draw_afresh, with_intercept
from fastsim.jit.compiler import helper, in_place_kernel
from fastsim.jit.system import clock
from fastsim.jit.vectors import Vector, assign, combine, dot
from fastsim.losses.compiled import CompiledLoss
from fastsim.metrics import Solved
from fastsim.metrics.compiled import record_metrics
from fastsim.penalties.compiled import CompiledPenalty
from fastsim.sampling import streams
from fastsim.sampling.noise import sample_noise
from fastsim.simulate.tasks import Memory, Part, Records, Start, Tasks
from fastsim.solve.driver import UNEQUIPPED, begin, call_driver
from fastsim.solve.methods.krylov import plan_spaces
from fastsim.solve.problem import Goal, Problem
from fastsim.solve.progress import advance, shift, start_at_centre, start_at_truth
from fastsim.solve.workspace import Workspace, lay_out
from fastsim.status import Status


@helper
def _draw(tasks: Tasks, index: int, replication: int, memory: Memory) -> float:
    """Bring X and the noise up to date for this task; return the noise's energy."""
    task, draw = tasks.fits[index], memory.design.draw
    if task.fresh:
        streams.start(draw.stream, tasks.key, replication)
        draw_afresh(memory.design)
    if index == 0 or task.source != tasks.fits[index - 1].source:
        sample_noise(tasks.sources[task.source], replication, memory.noise_stream, draw.noise)
    noise = memory.noise
    assign(noise, task.scale, draw.noise)
    energy = dot(noise, noise) / noise.size
    for i in range(0 if task.intercept or task.offset == 0 else noise.size):
        noise[i] += task.offset
    return energy


@helper
def _pose(tasks: Tasks, index: int, memory: Memory) -> Problem:
    task = tasks.fits[index]
    design = with_intercept(memory.design, task.intercept)
    slopes, weights = design.covariance.spectrum.size, tasks.weights[: design.p]
    return Problem(
        design,
        CompiledLoss(task.loss, tasks.parameters[index], task.kinked, task.quadratic),
        CompiledPenalty(task.l1, task.l2, task.group_size, slopes, weights),
        tasks.truths[task.truth][: design.p],
        memory.noise,
        tasks.kept,
        design.n,
        Goal(tasks.tol, True, task.distance, tasks.tol, 0, False),
    )


@helper
def _start(task: Any, problem: Problem, memory: Memory, work: Workspace) -> bool:
    """Put the fit where it begins; return whether it should be finished already."""
    begin(problem, work)
    if task.start == Start.COMBINED.value:
        combine(work.spare, 1.0, memory.parts[0], task.scale, memory.parts[1])
        start_at_truth(problem, work)
        advance(problem, work, 1.0, work.spare)
        # The parts are solved to half the distance, which is enough unless they cancel.
        size = memory.part_sizes[0] + task.scale * memory.part_sizes[1]
        return size <= 2 * math.sqrt(work.progress.squared_error) < math.inf
    if task.start == Start.NEW_SPACES.value:
        plan_spaces(work, task.spaces, task.depth)
    if task.start != Start.WARM.value:
        start_at_centre(problem, work)
    else:
        _follow_trend(task, problem, memory.history[0], memory.history[1], work)
    return False


@helper
def _follow_trend(
    task: Any, problem: Problem, before: Vector, move: Vector, work: Workspace
) -> None:
    """Carry the last two moves along the chain on to this fit."""
    for j in range(work.error.size):
        latest = work.error[j] - before[j] if task.last_move else 0.0
        earlier = move[j] if task.earlier_move else 0.0
        work.spare[j] = task.last_move * latest + task.earlier_move * earlier
        before[j], move[j] = work.error[j], latest
    shift(work.coef, work.error, problem.truth, 1.0, work.spare)


@helper
def _solved(problem: Problem, work: Workspace, status: int, offset: float, energy: float) -> Solved:
    p, progress = problem.penalty.slopes, work.progress
    return Solved(
        coef=work.coef[:p],
        truth=problem.truth[:p],
        error=work.error[:p],
        intercept=offset + work.coef[-1] if work.coef.size > p else math.nan,
        prediction_error=progress.squared_error,
        noise_energy=energy,
        backward_error=progress.backward_error,
        iterations=progress.iterations,
        status=status,
    )


@in_place_kernel
def replicate(
    tasks: Tasks, memory: Memory, records: Records, numbers: Vector, row: int, write_out: bool
) -> int:
    """Simulate the numbered replications from `row` on, leaving the last X written out if asked.

    Returns the row at which it was cancelled or needed a solver that it lacks, or their count.
    """
    before = clock()
    for current in range(row, numbers.size):
        for index in range(tasks.fits.size):
            task, trace = tasks.fits[index], records.traces[index, current]
            energy = _draw(tasks, index, numbers[current], memory)
            problem = _pose(tasks, index, memory)
            n, p = problem.design.n, problem.design.p
            work = lay_out(memory.numbers, n, p, memory.spaces, trace, memory.cancelled)
            claimed = _start(task, problem, memory, work)
            status = call_driver(tasks.driver, (problem, tasks.ladders[index], work, claimed))
            if status == UNEQUIPPED or memory.cancelled[0]:
                return current
            if task.part != Part.WHOLE.value:
                assign(memory.parts[task.part][:p], 1.0, work.error)
                converged, size = status == Status.CONVERGED.value, work.progress.squared_error
                memory.part_sizes[task.part] = math.sqrt(size) if converged else math.inf
            values = records.metrics[index, current]
            record_metrics(
                _solved(problem, work, status, task.offset, energy), tasks.wanted, values
            )
            assign(records.coefs[index, current], 1.0, work.coef)
            assign(records.errors[index, current], 1.0, work.error)
            now = clock()
            records.ticks[index] += now - before
            before = now
    if write_out:
        written_out(memory.design)
    return numbers.size
