"""The claims about σₙ² → ∞, tested by raising the noise scale at a fixed n."""

import math
from collections.abc import Iterator

from fastsim.losses import Huber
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
from fastsim.paper.audit.model import HUBER, LAW, design, noise, study
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.study import Estimator

_N = 200
_SCALES = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1e3, 1e4, 1e5, 1e6]
_PENALTIES = {
    "transfer ridge": Ridge(),
    "transfer lasso": Lasso(),
    "transfer elastic net": ElasticNet(0.5),
    "transfer group lasso": GroupLasso(5),
}
_WITHOUT_PRIOR = {
    "OLS": Estimator(),
    "Huber + ridge": HUBER,
    "Huber + lasso": Estimator(Huber(1.5), Lasso(), lam=0.1),
}


def limits(lab: Lab) -> Iterator[Finding]:
    """The trichotomy and the universal floor."""
    transfers = {
        name: Estimator(penalty=penalty, lam_tilde=0.1, center="prior")
        for name, penalty in _PENALTIES.items()
    }
    estimators = _WITHOUT_PRIOR | transfers
    found = lab.run("large_noise", study(design(_N), noise(scale=_SCALES), estimators, 200))
    with lab.figure("large_noise", 2) as (left, right):
        without, with_prior = ({k: found[k] for k in keys} for keys in (_WITHOUT_PRIOR, transfers))
        draw_errors(left, without, "scale", "Theorem 3.7: without a prior")
        draw_errors(right, with_prior, "scale", "Theorem 3.6: with a prior", len(without))
    yield from _huber(found)
    ratios = [found[name][-1]["mean"] / found[name][-1]["floor"] for name in transfers]
    yield Finding(
        "Theorem 3.6",
        "Every coercive penalty around the prior reaches the same floor.",
        f"At scale {_SCALES[-1]:.0e} the error over the floor is {listed(ratios, '.4f')} for "
        "ridge, lasso, elastic net and group lasso.",
        near(ratios, 1, 1e-3),
    )
    squared, huber, transfer = (
        found[k][-1]["mean"] for k in ("OLS", "Huber + ridge", "transfer ridge")
    )
    yield Finding(
        "Theorem 3.7",
        "Under large noise the squared loss is far worse than Huber, and Huber than transfer.",
        f"At scale {_SCALES[-1]:.0e} their errors are {listed([squared, huber, transfer])}.",
        positive([squared / huber, huber / transfer], 5),
    )


def _huber(found: Curves) -> Iterator[Finding]:
    shown = [1, 100, 1e4, 1e6]
    ridge, lasso = (
        means(row for row in found[name] if row["scale"] in shown)
        for name in ("Huber + ridge", "Huber + lasso")
    )
    yield Finding(
        "Theorem 3.7(2)",
        "Huber's error does not depend on the noise level.",
        f"With a ridge it is {listed(ridge)} at scales {listed(shown)}.",
        near(ridge[-1] / ridge[0], 1, 0.1),
    )
    ridge_power, power = (
        growth(found[name], "scale") for name in ("Huber + ridge", "Huber + lasso")
    )
    yield Finding(
        "Theorem 2.5(1)",
        "With any coercive penalty, Huber's error stays bounded as the noise grows.",
        f"With a lasso it is {listed(lasso)} at scales {listed(shown)}, and grows like the scale "
        f"to the power {power:.2f}. With a ridge the power is {ridge_power:.2f}.",
        near(power, 0, FLAT),
    )


def slow_penalties(lab: Lab) -> Iterator[Finding]:
    """Ridge with λ = σₙ and λ = √σₙ, which are both o(σₙ²)."""
    scales = [1, 100, 1e4]
    sigmas = [scale * math.sqrt(LAW.effective_variance(_N)) for scale in scales]
    estimators = {
        name: Estimator(penalty=Ridge(), lam=[sigma**power for sigma in sigmas])
        for name, power in (("sigma", 1), ("root", 0.5))
    }
    found = lab.run("slow_penalties", study(design(_N), noise(scale=scales), estimators, 500))
    # The diagonal of the grid pairs each scale with its own λ.
    errors = {name: means(rows[:: len(scales) + 1]) for name, rows in found.items()}
    yield Finding(
        "Theorem 3.3(iii)",
        "Any lam = o(sigma_n^2) gives a diverging error.",
        f"At scales {listed(scales)}, ridge with lam = sigma_n has errors "
        f"{listed(errors['sigma'])}, and with lam = sqrt(sigma_n) it has {listed(errors['root'])}.",
        positive([exponent(scales[1:], curve[1:]) for curve in errors.values()], FLAT),
    )


def plateau(lab: Lab) -> Iterator[Finding]:
    """Huber's plateau at three sizes with the same γ."""
    sizes = [200, 1_000, 5_000]
    rows = lab.run("plateau", study(design(sizes), noise(scale=1e6), {"Huber": HUBER}, 50))["Huber"]
    risks = [row["mean"] / row["p"] for row in rows]
    yield Finding(
        "Theorem 3.7(2)",
        "Huber's risk levels off at a positive constant, about 0.19, that depends only on p / n.",
        f"At scale 1e6 it is {listed(risks)} for p = {listed(row['p'] for row in rows)}; "
        f"times p, that is {listed(means(rows))}.",
        near(exponent(sizes, risks), 0, FLAT),
    )
