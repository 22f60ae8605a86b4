"""What the Hessian looks like when X is random, measured from the current iterate.

Its inverse is close to (vΣ + λ)⁻¹, where v is the mean slope of the loss's envelope at prox step b,
and b = df/(nv) for a fit with df degrees of freedom. That one fact gives the first-order solvers
their preconditioner, their rate and their distance from the minimiser.
"""

import math
from typing import NamedTuple

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector
from fastsim.solve.problem import Problem, sample_size


class Response(NamedTuple):
    """With h = s/(vs + λ) over the eigenvalues s: b = Σh/n, and gain = Σh²/n."""

    prox_step: float
    gain: float


@helper
def penalty_response(problem: Problem, curvature: float, share: float, cap: float) -> Response:
    """How far the fit moves per unit of gradient, when this `share` of the slopes is free to.

    No eigenvalue counts for more than `cap`.
    """
    spectrum, ridge = problem.design.covariance.spectrum, problem.penalty.l2
    total, squares = spectrum.size / curvature, spectrum.size / curvature**2
    if ridge > 0:
        total = squares = 0.0
        for j in range(spectrum.size):
            value = min(spectrum[j], cap)
            move = value / (curvature * value + ridge)
            total += move
            squares += move * move
    n, intercept = sample_size(problem), (problem.design.p - spectrum.size) / curvature
    return Response((share * total + intercept) / n, (share * squares + intercept / curvature) / n)


@helper
def scaled_slopes(scales: Vector, curvatures: Vector, prox_step: float) -> tuple[float, float]:
    """The sums of the envelope's slope and of its square, where each row has a scale τ.

    Such a row has τ² times the curvature.
    """
    total = squares = 0.0
    for i in range(scales.size):
        bend = scales[i] * scales[i] * curvatures[i]
        slope = bend / (1 + prox_step * bend)
        total += slope
        squares += slope * slope
    return total, squares


@helper
def contraction(response: Response, mean_squared_slope: float) -> float:
    """The factor by which an ideal first-order method cuts its error in one iteration."""
    return math.sqrt(min(response.gain * mean_squared_slope, 1 - 1e-9))


@helper
def amplification(rate: float) -> float:
    """How much further the minimiser is than one preconditioned step."""
    return 1 / math.sqrt(1 - rate * rate)


@helper
def softness(further: float, side: float) -> float:
    """What to add to a margin on that `further`, for one direction far softer than the mean field
    says, as a small or nearly square X can have.
    """
    return 40 * further * (further - 1) / side


@helper
def suspicion(rate: float, size: float, longest: float) -> float:
    """A further factor until the steps have shrunk well below their `longest`.

    A warm start's error need not be typical, and may lie wholly along the softest directions.
    """
    return max(1.0, 4 * amplification(rate) * size / (longest + 1e-300))
