"""What a solver is given: one weighted problem, and how closely to solve it."""

from typing import NamedTuple

from numba.core import types

from fastsim.designs.design import DESIGN_MATRIX, DesignMatrix, multiply
from fastsim.jit.compiler import VECTOR, Interface, helper, record_type
from fastsim.jit.vectors import Vector, assign, blend, count_above
from fastsim.losses.compiled import COMPILED_LOSS, MASK, CompiledLoss
from fastsim.penalties.compiled import COMPILED_PENALTY, CompiledPenalty
from fastsim.solve.workspace import WORKSPACE


class Goal(NamedTuple):
    """The relative accuracy `tol` is `of_risk` where the truth is known, and otherwise of the fit.

    A solver asks for the check once it believes its relative `distance` from the minimiser, and the
    objective's relative excess `gap`, to be this small. One that `gives_way` stops as soon as it
    foresees passing the step limit or, if it factorises, finds X ill-conditioned.
    """

    tol: float
    of_risk: bool
    distance: float
    gap: float
    step_limit: int
    gives_way: bool


class Problem(NamedTuple):
    """Minimise the penalty on b plus the mean loss of noise − X(b − truth), over the rows `kept`.

    b is measured from the penalty's centre, and `n_kept` counts those rows. Holding the response in
    two parts lets residuals be formed without cancellation, and the truth serves for nothing else
    but the size of the error. For a caller's own data it is zero, and the noise is y.
    """

    design: DesignMatrix
    loss: CompiledLoss
    penalty: CompiledPenalty
    truth: Vector
    noise: Vector
    kept: Vector
    n_kept: int
    goal: Goal


PROBLEM = record_type(
    Problem,
    design=DESIGN_MATRIX,
    loss=COMPILED_LOSS,
    penalty=COMPILED_PENALTY,
    truth=VECTOR,
    noise=VECTOR,
    kept=MASK,
    goal=record_type(Goal),
)

# A solver returns one of the outcomes in `progress`.
SOLVER = Interface(types.int64, PROBLEM, WORKSPACE)


@helper
def sample_size(problem: Problem) -> float:
    """The rows that the fit rests on, of which a triangular design shows only the first."""
    return problem.design.n * problem.n_kept / problem.noise.size


@helper
def with_penalty(problem: Problem, l1: float, l2: float, weights: Vector) -> Problem:
    """The problem with another penalty on the same groups."""
    design, loss, penalty, truth, noise, kept, count, goal = problem
    penalty = CompiledPenalty(l1, l2, penalty.group_size, penalty.slopes, weights)
    return Problem(design, loss, penalty, truth, noise, kept, count, goal)


@helper
def compute_residual(problem: Problem, error: Vector, out: Vector) -> None:
    """out = noise − X·error."""
    if count_above(error, 0.0) == 0:
        assign(out, 1.0, problem.noise)
    else:
        multiply(problem.design, error, out)
        blend(out, -1.0, 1.0, problem.noise)
