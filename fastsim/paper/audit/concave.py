"""Whether divergence, the plateau and the floor survive under SCAD and MCP."""

from collections.abc import Iterator
from typing import Any

from fastsim.losses import Huber
from fastsim.paper.audit.finding import FLAT, Finding, growth, listed, near
from fastsim.paper.audit.lab import Curves, Lab, draw_errors
from fastsim.paper.audit.model import design, noise, study
from fastsim.penalties import MCP, SCAD
from fastsim.study import Estimator

_N, _REPLICATIONS = 200, 40
_SCALES = [0.1, 1, 10, 100, 1e3, 1e4]
_WEAK, _STRONG = 0.1, 0.6
_KINDS: dict[str, dict[str, Any]] = {
    "squared": {"lam": _WEAK},
    "Huber": {"loss": Huber(1.5), "lam": _WEAK},
    "Huber, strong": {"loss": Huber(1.5), "lam": _STRONG},
    "transfer": {"lam_tilde": 0.1, "center": "prior"},
}
_PENALTIES = {"SCAD": SCAD(), "MCP": MCP()}
_OPEN = "Left open: under SCAD and MCP,"


def regimes(lab: Lab) -> Iterator[Finding]:
    """Each of the three regimes' estimators with a concave penalty, as the noise grows."""
    found: dict[str, Curves] = {}
    for name, penalty in _PENALTIES.items():
        estimators = {kind: Estimator(penalty=penalty, **rest) for kind, rest in _KINDS.items()}
        sweep = study(design(_N), noise(scale=_SCALES), estimators, _REPLICATIONS)
        found[name] = lab.run(f"regimes_{penalty.name}", sweep)
    with lab.figure("concave_regimes", len(found)) as panels:
        for axes, (name, curves) in zip(panels, found.items(), strict=True):
            draw_errors(axes, curves, "scale", f"The three regimes under {name}")
    powers = {kind: [growth(each[kind], "scale") for each in found.values()] for kind in _KINDS}
    ratios = {
        kind: [each[kind][-1]["mean"] / each[kind][-1]["floor"] for each in found.values()]
        for kind in ("Huber, strong", "transfer")
    }
    yield Finding(
        "Section 6.2",
        f"{_OPEN} the squared loss's error still diverges like the noise's variance.",
        f"It grows like the scale to the powers {listed(powers['squared'], '.2f')}.",
        near(powers["squared"], 2, FLAT),
    )
    yield Finding(
        "Section 6.2",
        f"{_OPEN} Huber's error still levels off as the noise grows.",
        f"At lam = {_WEAK} it grows like the scale to the powers {listed(powers['Huber'], '.2f')}. "
        f"At lam = {_STRONG} the powers are {listed(powers['Huber, strong'], 'z.2f')}, and the "
        f"error over that of the origin is {listed(ratios['Huber, strong'], '.4f')}.",
        near(powers["Huber"], 0, FLAT),
    )
    yield Finding(
        "Section 6.2",
        f"{_OPEN} transfer with lam = lam_tilde sigma_n^2 still reaches the floor.",
        f"At scale {_SCALES[-1]:.0e} the error over the floor is "
        f"{listed(ratios['transfer'], '.4f')}.",
        near(ratios["transfer"], 1, 1e-3),
    )
