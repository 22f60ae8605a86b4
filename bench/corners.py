"""Random studies and arrays from the corners of the documented limits. Each follows its number."""

import numpy as np

from fastsim.losses import Huber, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, LogNormal, Pareto, Stable, StudentT
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests import awkward, replays

LAWS = (
    *(StudentT(df) for df in (1, 1.5, 1.5, 3)),
    *(Pareto(0.5), Stable(1.2), Gaussian(), Laplace(), Contaminated(0.1, 100)),
    *(LogNormal(1.2), Contaminated(0.1, 1, 10)),
)


def pick(rng: np.random.Generator, *items):
    """One of the items."""
    return items[rng.integers(len(items))]


def decade(rng: np.random.Generator, low: float, high: float) -> float:
    """A round number between the powers of ten."""
    return float(f"{10 ** rng.uniform(low, high):.1e}")


def sweep(rng: np.random.Generator, low: float, high: float) -> float | list[float]:
    """Mostly one such number, and sometimes several within two decades of it."""
    centre = rng.uniform(low, high)
    values = sorted({decade(rng, max(centre - 1, low), min(centre + 1, high)) for _ in range(4)})
    return values if rng.random() < 0.2 else values[0]


def random_pair(rng: np.random.Generator, number: int) -> tuple:
    """The losses and penalties in turn, with random parameters."""
    loss, penalty = replays.PAIRS[number % len(replays.PAIRS)]
    variants = {
        "huber": Huber(pick(rng, 0.1, 1.5, 10, decade(rng, -10, -1), decade(rng, -10, 2))),
        "quantile": Quantile(pick(rng, 0.01, 0.13, 0.81)),
        "power": Power(pick(rng, 1.1, 1.4, 1.8)),
    }
    return variants.get(loss.name, loss), penalty


def random_design(rng: np.random.Generator, may_be_wide: bool, lazy: bool, largest: int) -> Design:
    """From one column to fifty for each row, with a Σ that may have a dominant eigenvalue."""
    gamma = pick(rng, 0, 0.05, 0.25, 0.5, 0.5, 0.9, *([1, 1.05, 2, 5, 50] if may_be_wide else []))
    side = round(np.exp(rng.uniform(np.log(20), np.log(largest))))
    n = max(round(side / max(gamma, 1)), 3)
    p = max(round(gamma * n), 1)
    spike = np.r_[0.5 + 0.5 * p, np.full(p - 1, 0.5)]
    covariance = pick(
        rng,
        {},
        *({"covariance": "ar1", "rho": rho} for rho in (0.5, -0.7, 0.95)),
        {"covariance": spike},
        {"covariance": "equicorrelated", "rho": pick(rng, 0.5, 0.9)},
        {"covariance": 0.1 * np.eye(p) + 0.9},
    )
    entries = "gaussian" if lazy else pick(rng, "gaussian", "gaussian", "uniform")
    rows_df = pick(rng, None, None, None, 3) if entries == "gaussian" else None
    return Design(n=n, p=p, entries=entries, rows_df=rows_df, **covariance)


def random_study(number: int, largest: int) -> Study:
    """A study whose longer side is about `largest` at most."""
    rng = np.random.default_rng(number)
    engine, intercept = pick(rng, "auto", "lazy", "dense"), rng.random() < 0.25
    loss, penalty = random_pair(rng, number)
    design = random_design(rng, bool(penalty) or loss == Squared(), engine == "lazy", largest)
    norm = pick(rng, 1.0, 1.0, decade(rng, -3, 9))
    density, offset = pick(rng, 0.1, 1.0, 0.0, min(2 / design.p, 1)), pick(rng, 0, 0, 0, 7)
    signal = Signal(density=density, norm=norm, intercept=offset)
    scale = pick(rng, sweep(rng, -1, 2), sweep(rng, -12, 12))
    # Half the time λ follows the loss's slope, which is where a penalty has most effect.
    slope = pick(rng, 1.0, float(loss.score(norm + np.max(scale)) - loss.score(-norm)) / 2)
    lam = np.multiply(slope, sweep(rng, -4, 1)).tolist()
    solvers = replays.solvers_for(loss, penalty, design.p + intercept > design.n, intercept)
    usable = [solver for solver in solvers if engine != "lazy" or solver in ("cg", "amp")]
    estimator = Estimator(
        loss,
        penalty,
        lam=lam if penalty else None,
        center=pick(rng, "origin", "origin", "prior") if penalty else "origin",
        solver=pick(rng, "auto", pick(rng, "auto", *usable)),
        intercept=intercept,
    )
    return Study(
        design=design,
        signal=signal,
        noise=Noise(pick(rng, *LAWS), winsorize=pick(rng, True, False), scale=scale),
        estimators={replays.pair_name(loss, penalty): estimator},
        engine=engine,
        seed=number,
    )


def random_arrays(number: int, largest: int) -> tuple[str, dict]:
    """The name of an awkward kind of X, and the arguments of a `fit` to one."""
    rng = np.random.default_rng(number)
    loss, penalty = random_pair(rng, number)
    side = round(np.exp(rng.uniform(np.log(20), np.log(largest))))
    shapes = [(side, 4), (side, side // 3), *([(side // 3, side)] if penalty else [])]
    kind = pick(rng, *awkward.KINDS)
    X, y = awkward.KINDS[kind](rng, *pick(rng, *shapes))
    y = y * pick(rng, 1.0, 1.0, decade(rng, -9, 9))
    intercept = rng.random() < 0.4
    arguments = {"X": pick(rng, X, np.asfortranarray(X)), "y": y, "loss": loss}
    arguments["intercept"] = intercept
    if penalty:
        typical = float(np.median(np.abs(y))) or 1.0
        lam = decade(rng, -7, 0) * float(loss.score(typical) - loss.score(-typical))
        size = getattr(penalty, "group_size", 1)
        weights = rng.choice([0.3, 1, 5], X.shape[1]).repeat(size)[: X.shape[1]]
        weights[:size] *= pick(rng, 0, 1) if len(X) > 3 * size else 1
        arguments |= {"penalty": penalty, "lam": lam, "penalty_weights": pick(rng, None, weights)}
        if rng.random() < 0.2:  # The chosen fit is then the last of a path.
            arguments |= {"select": "cv", "folds": 2, "lam": lam * np.geomspace(30, 1, 6)}
    named = [solver for solver in replays.solvers_for(loss, penalty) if solver != "amp"]
    return kind, arguments | {"solver": pick(rng, "auto", pick(rng, "auto", *named))}
