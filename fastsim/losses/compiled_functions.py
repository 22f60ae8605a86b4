"""The polynomial forms that compiled code gets for those of `functions`."""

from typing import Any

from numba.extending import overload

from fastsim.jit.compiler import IN_ORDER
from fastsim.jit.elementary import exp64, expm1_64, log64
from fastsim.losses import functions


@overload(functions.tanh, jit_options=IN_ORDER, strict=False)
def _tanh(x: Any) -> Any:
    def tanh(x: float) -> float:
        grown = expm1_64(2 * x)
        return grown / (grown + 2)

    return tanh


@overload(functions.signed_power, jit_options=IN_ORDER, strict=False)
def _signed_power(x: Any, exponent: Any) -> Any:
    def signed_power(x: float, exponent: float) -> float:
        return x * exp64((exponent - 1) * log64(max(abs(x), 1e-300)))

    return signed_power
