"""The weighted least-squares system (XᵀWX + D)d = Xᵀf + h, solved on its smaller side."""

from fastsim.jit.compiler import helper
from fastsim.jit.factors import cholesky, finish_factor, solve_factored, start_factor
from fastsim.jit.matrices import multiply
from fastsim.jit.vectors import Vector, assign
from fastsim.solve.methods.system import System, add_rows
from fastsim.solve.methods.woodbury import factorise_wide, solve_wide, split_loose
from fastsim.solve.problem import Problem

# Below this conditioning, Cholesky's factor gives way to QR's.
STRAINED = 1e-9


@helper
def set_stiffness(problem: Problem, system: System, ridge: float, damping: float) -> None:
    """Make D the penalty's ridge, with this one on the slopes and damping in the columns' units."""
    columns, penalty = system.columns, problem.penalty
    for j in range(penalty.weights.size):
        added = (ridge if j < penalty.slopes else 0.0) + damping * problem.design.variances[j]
        columns.along[j] = columns.across[j] = penalty.l2 * penalty.weights[j] + added + 1e-200
        columns.unit[j] = 0.0


@helper
def factorise(problem: Problem, system: System) -> float:
    """Form and factorise the system; return its conditioning."""
    wide = problem.design.p > problem.design.n
    if wide:
        split_loose(problem, system)
    for by_qr in (False, True):
        least = factorise_wide(system, by_qr) if wide else _factorise_tall(system, by_qr)
        if least > STRAINED:
            break
    return least


@helper
def _factorise_tall(system: System, by_qr: bool) -> float:
    out, penalty, (along, across, unit) = system.factor, system.penalty, system.columns[:3]
    grouped = penalty.group_size > 1
    start_factor(out, across, by_qr and not grouped)
    for j in range(penalty.slopes if grouped else 0):
        for k in range(j - j % penalty.group_size, j + 1):
            out[j, k] += (1 - 1e-14) * (along[j] - across[j]) * unit[j] * unit[k]
    if by_qr and grouped:
        cholesky(out)
    add_rows(system, system.matrix, system.rows.roots, by_qr)
    return finish_factor(out, by_qr, system.columns.spare)


@helper
def solve_system(system: System, descent: Vector, passes: int, out: Vector, fitted: Vector) -> None:
    """Fill out = d and fitted = Xd, and take WXd from the rows' forces f.

    A tall system reads the `descent` Xᵀf + h. A wide one, in which that sum would cancel, reads its
    two parts from `rows.forces` and `columns.force`, and is refined in so many `passes`.
    """
    roots, forces = system.rows.roots, system.rows.forces
    if out.size > roots.size:
        solve_wide(system, passes, out, fitted)
        return
    assign(out, 1.0, descent)
    solve_factored(system.factor, out)
    multiply(system.matrix, 1.0, out, fitted)
    for i in range(roots.size):
        forces[i] -= roots[i] * roots[i] * fitted[i]
