"""The claims about n → ∞ at a fixed noise scale, where σₙ² grows like n^(1/3)."""

from collections.abc import Iterator

from fastsim.losses import LogCosh
from fastsim.paper.audit.finding import (
    FLAT,
    Finding,
    exponent,
    growth,
    listed,
    means,
    near,
    positive,
)
from fastsim.paper.audit.lab import Curves, Lab, draw_errors
from fastsim.paper.audit.model import HUBER, LAW, SIZES, TRANSFER, design, noise, study
from fastsim.penalties import Ridge
from fastsim.study import Estimator

_SQUARED = {"OLS": Estimator(), "ridge": Estimator(penalty=Ridge(), lam=0.1)}
_LIPSCHITZ = {"Huber": HUBER, "log-cosh": Estimator(LogCosh(), Ridge(), lam=0.1)}
_ADAPTED = {"adapted ridge": Estimator(penalty=Ridge(), lam_tilde=1), "transfer ridge": TRANSFER}
_AT_SIZES = f"at n = {listed(SIZES)}"


def limits(lab: Lab) -> Iterator[Finding]:
    """Every kind of estimator, up to n = 100,000."""
    found = lab.run("large_n", study(design(SIZES), noise(), _SQUARED | _LIPSCHITZ | _ADAPTED, 24))
    with lab.figure("large_n") as (axes,):
        draw_errors(axes, found, "n", "Theorems 2.5, 3.3 and 3.6: the error as the sample grows")
    yield _bounded(found)
    yield from _divergence(found)
    yield _floor(found, "adapted ridge", "Theorem 3.3(iv)", "the origin")
    yield _floor(found, "transfer ridge", "Theorem 2.5(2)", "the prior")


def _bounded(found: Curves) -> Finding:
    powers = [growth(found[name], "n") for name in _LIPSCHITZ]
    return Finding(
        "Theorem 2.5(1)",
        "A loss with a bounded conjugate domain keeps the error bounded as n grows.",
        f"With a ridge, the prediction errors of {' and '.join(_LIPSCHITZ)} grow like n to the "
        f"powers {listed(powers, 'z.3f')}. Huber's is {listed(means(found['Huber']))} {_AT_SIZES}.",
        near(powers, 0, FLAT),
    )


def _divergence(found: Curves) -> Iterator[Finding]:
    errors = {name: list(zip(means(found[name]), found[name], strict=True)) for name in _SQUARED}
    risks = [[error / row["p"] for error, row in errors[name]] for name in _SQUARED]
    yield Finding(
        "Theorem 3.3(i,ii)",
        "The risk of OLS and of a fixed ridge, which is the prediction error over p, diverges.",
        f"It is {listed(risks[0])} for OLS and {listed(risks[1])} for ridge, {_AT_SIZES}.",
        positive([exponent(SIZES, curve) for curve in risks], FLAT),
    )
    shares = [
        [e / LAW.effective_variance(row["n"]) for e, row in errors[name]] for name in _SQUARED
    ]
    yield Finding(
        "Theorem 3.3(i,ii)",
        "Read without the division by p: their error is of the order of sigma_n^2.",
        f"Over sigma_n^2 it is {listed(shares[0])} for OLS and {listed(shares[1])} for ridge.",
        near([exponent(SIZES, curve) for curve in shares], 0, FLAT),
    )


def _floor(found: Curves, name: str, source: str, centre: str) -> Finding:
    ratios = [row["mean"] / row["floor"] for row in found[name]]
    return Finding(
        source,
        f"With lam = lam_tilde sigma_n^2 around {centre}, the error tends to that of {centre}.",
        f"Their ratio is {listed(ratios, '.3f')} {_AT_SIZES}.",
        near(ratios[-1], 1, 0.03),
    )
