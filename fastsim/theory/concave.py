"""When the fixed point describes a fit with a concave penalty.

There it is a conjecture from the replica method, which assumes that the objective has one minimum
that matters. Two conditions have to hold for that to be consistent.
"""

from fastsim.theory.exact_side import SeparableSide
from fastsim.theory.fixed_point import Equations, State

_MOST_INSTABILITY = 1.0

CORRELATED = "a concave penalty is predicted only for independent columns"


def doubt(equations: Equations, side: SeparableSide, state: State) -> str:
    """Why this fixed point cannot be claimed; empty if it can."""
    proxy = equations.proxy(state)[0]
    if (concavity := side.concavity(proxy)) >= 1:
        return (
            f"the penalty bends {concavity:.3g} times as much as the loss, so the fit may have "
            "competing local minima; the prediction needs less than 1"
        )
    if (measure := instability(equations, side, state)) >= _MOST_INSTABILITY:
        return (
            f"the fit is unstable, and may have competing local minima: its instability is "
            f"{measure:.3g}, and the prediction needs less than {_MOST_INSTABILITY:g}"
        )
    return ""


def instability(equations: Equations, side: SeparableSide, state: State) -> float:
    """(1/n)·Σⱼ E ηⱼ′² · E ψ′²/v², the factor by which a small change in the fit feeds back."""
    scores = equations.loss_side.scores(*state, equations.imbalance)
    sensitivity = side.sensitivity(equations.proxy(state)[0]) / equations.n
    return sensitivity * float(scores.masses @ scores.slopes**2) / max(scores.curvature**2, 1e-300)
