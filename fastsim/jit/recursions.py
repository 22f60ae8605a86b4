"""First-order recursions along a float64 vector, a register at a time."""

from collections.abc import Callable

from fastsim.jit.compiler import helper
from fastsim.jit.simd import fma, load, shuffler, splat, store
from fastsim.jit.vectors import Vector

_LANES = 8


def _discounter(name: str, step: int) -> Callable[[Vector, float, float, Vector], None]:
    """outᵢ = gain·xᵢ + pole·outᵢ₋ₛₜₑₚ; x may be out. Each shift doubles the reach of the sums."""
    order = range(_LANES)[::step]
    by_one, by_two, by_four = (
        shuffler([k - step * reach if k - step * reach in order else _LANES for k in range(_LANES)])
        for reach in (1, 2, 4)
    )
    first_alone = shuffler([k if k == order[0] else _LANES for k in range(_LANES)])
    last_in_all = shuffler([order[-1]] * _LANES)

    @helper
    def within(sums: Vector, x: Vector, pole: float) -> Vector:
        sums = fma(by_one(sums), splat(x, pole), sums)
        sums = fma(by_two(sums), splat(x, pole**2), sums)
        return fma(by_four(sums), splat(x, pole**4), sums)

    def discount(x: Vector, pole: float, gain: float, out: Vector) -> None:
        carry = zero = splat(x, 0.0)
        powers = within(first_alone(splat(x, pole)), x, pole)
        whole = x.size - x.size % _LANES
        for done in range(0, whole, _LANES):
            i = done if step > 0 else x.size - _LANES - done
            sums = fma(powers, carry, within(fma(load(x, i), splat(x, gain), zero), x, pole))
            store(out, i, sums)
            carry = last_in_all(sums)
        for done in range(whole, x.size):
            i = done if step > 0 else x.size - 1 - done
            out[i] = gain * x[i] + (pole * out[i - step] if done else 0.0)

    # Numba names symbols after the function, and equal names from its cache would collide.
    discount.__qualname__, within.__qualname__ = name, f"{name}_within"
    return helper(discount)


discount_forwards = _discounter("discount_forwards", 1)
discount_backwards = _discounter("discount_backwards", -1)
