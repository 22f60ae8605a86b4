"""Checks that a loss, a user's above all, is what the solvers assume."""

import functools
import itertools
import math
from numbers import Real

from fastsim.errors import InputError
from fastsim.losses.base import Loss

NON_CONVEX = (
    "non-convex. A built-in estimator's loss must be convex; fit this one in a function of your "
    "own, as a fastsim.Procedure"
)

_SIZES = [1.3**power for power in range(-26, 53)]
_PROBES = [-size for size in reversed(_SIZES)] + _SIZES


def check_loss(loss: Loss) -> None:
    """Raise `InputError` unless the parameters are in range and the loss is convex."""
    if not isinstance(loss, Loss):
        raise InputError(f"loss = {loss!r} is not a loss; pass one such as fastsim.Huber(1.5)")
    for name, value in loss.parameters.items():
        if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
            raise InputError(f"{name} = {value!r} is not allowed; it must be a finite number")
    loss.check()
    if not loss.is_built_in():
        _check_mathematics(loss)


@functools.lru_cache(maxsize=1024)
def _check_mathematics(loss: Loss) -> None:
    try:
        flaw = _flaw(loss)
    except NotImplementedError:
        flaw = "it must define both value and score"
    except (ArithmeticError, ValueError) as error:
        flaw = f"it must be defined for residuals of any size, but raised {error!r}"
    if flaw:
        raise InputError(f"the loss {loss!r} cannot be used: {flaw}")


def _flaw(loss: Loss) -> str:
    for low, high in itertools.pairwise(_PROBES):
        least, most = loss.score(low), loss.score(high)
        if least > most + 1e-9 * (abs(least) + abs(most)):
            return f"its score falls between {low:.3g} and {high:.3g}, so it is {NON_CONVEX}"
    if not (loss.score(-1e-300) <= 0 <= loss.score(1e-300) and loss.score(-1e30) < 0):
        return "it must be least at zero, with a score that has the residual's sign"
    for low, high in itertools.pairwise(_PROBES):
        least, most = loss.score(low), loss.score(high)
        slack = 1e-9 * (abs(least) + abs(most))
        ends = loss.value(low), loss.value(high)
        slack += 1e-12 * (1 + abs(ends[0]) + abs(ends[1])) / (high - low)
        if not least - slack <= (ends[1] - ends[0]) / (high - low) <= most + slack:
            return f"its score is not the slope of its value between {low:.3g} and {high:.3g}"
        if low * high > 0 and (jump := _jump(loss, low, high)) is not None:
            return f"its score may jump only at zero, but jumps at {jump:.3g}; round that corner"
    if not (loss.score(1e30) > 0 and loss.growth <= 2):
        return "it must grow on both sides, and no faster than the squared loss"
    for point, step in itertools.product(_PROBES[::4], (0.1, 10.0)):
        if not abs(loss.prox(point, step) - Loss.prox(loss, point, step)) <= 1e-6 * abs(point):
            return f"its prox at {point:.3g}, with step {step:g}, does not follow from its score"
    return ""


def _jump(loss: Loss, low: float, high: float) -> float | None:
    """Where the score jumps between two residuals, found by following its steeper half."""
    size = abs(loss.score(low)) + abs(loss.score(high))
    for _ in range(45):
        middle = (low + high) / 2
        upper_is_steeper = 2 * loss.score(middle) < loss.score(low) + loss.score(high)
        low, high = (middle, high) if upper_is_steeper else (low, middle)
    return low if loss.score(high) - loss.score(low) > 1e-3 * size else None
