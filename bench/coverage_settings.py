"""The models in which `bench.coverage` tests the intervals: small, so that fits are cheap."""

import numpy as np

from fastsim import (
    Absolute,
    Contaminated,
    Design,
    Estimator,
    Gaussian,
    Huber,
    Laplace,
    Lasso,
    LogNormal,
    Noise,
    Pareto,
    Power,
    Quantile,
    Ridge,
    Signal,
    Stable,
    StudentT,
    Study,
)


def lstsq(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Least squares, as a user's own estimator."""
    return np.linalg.solve(X.T @ X, X.T @ y)


def reweighted(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A user's robust estimator: reweighting towards Huber's fit, from small weights on large y."""
    residuals = y
    for _ in range(5):
        weighted = X.T / np.maximum(np.abs(residuals), 1.5)
        coef = np.linalg.solve(weighted @ X, weighted @ y)
        residuals = y - X @ coef
    return coef


ESTIMATORS = {
    "ols": Estimator(),
    "ridge": Estimator(penalty=Ridge(), lam=1.0),
    "lasso": Estimator(penalty=Lasso(), lam=0.4),
    "power": Estimator(Power(1.5)),
    "huber": Estimator(Huber(1.5)),
    "huber_ridge": Estimator(Huber(1.5), Ridge(), lam=0.1),
    "huber_lasso": Estimator(Huber(1.5), Lasso(), lam=0.05),
    "absolute": Estimator(Absolute()),
    "quantile": Estimator(Quantile(0.8)),
    "faint_ridge": Estimator(penalty=Ridge(), lam=1e-3),
    "strong_lasso": Estimator(penalty=Lasso(), lam=1.5),
    "shifted_huber": Estimator(Huber(1.5), intercept=True),
    "cv_lasso": Estimator(penalty=Lasso(), select="cv"),
    "loo_huber_ridge": Estimator(Huber([0.7, 4]), Ridge(), select="loo"),
    "oracle_lasso": Estimator(penalty=Lasso(), select="oracle"),
    "own_lstsq": lstsq,
    "own_robust": reweighted,
}
USUAL = "ols ridge lasso power huber huber_ridge"
SKEWED = "ols lasso huber huber_ridge shifted_huber"
TUNED = "cv_lasso loo_huber_ridge oracle_lasso"
OWN = "own_lstsq own_robust"
# Their fits cost tens of times more, so they get this share of the replications.
COSTLY = {TUNED: 0.05, OWN: 0.25}

NOISES = {
    "gaussian": Noise(Gaussian()),
    "laplace": Noise(Laplace()),
    "t1": Noise(StudentT(1)),
    "t2.5": Noise(StudentT(2.5)),
    "t4.5": Noise(StudentT(4.5)),
    "t8": Noise(StudentT(8)),
    "pareto4.5": Noise(Pareto(4.5)),
    "stable1.5": Noise(Stable(1.5)),
    "t1.5-winsorised": Noise(StudentT(1.5), winsorize=True),
    "pareto0.8-winsorised": Noise(Pareto(0.8), winsorize=True),
    "stable1.9-winsorised": Noise(Stable(1.9), winsorize=True),
    "0.1x10": Noise(Contaminated(0.1, 10)),
    "0.03x1000": Noise(Contaminated(0.03, 1000)),
    "0.01x10": Noise(Contaminated(0.01, 10)),
    "0.001x100": Noise(Contaminated(1e-3, 100)),
    "0.0001x30": Noise(Contaminated(1e-4, 30)),
    "0.00001x1000": Noise(Contaminated(1e-5, 1000)),
    "0.00001x10": Noise(Contaminated(1e-5, 10)),
}
OTHER_NOISES = {
    "0.001x100-faint": Noise(Contaminated(1e-3, 100), scale=0.01),
    "t1.5": Noise(StudentT(1.5)),
    "lognormal1.2": Noise(LogNormal(1.2)),
    "lognormal2": Noise(LogNormal(2)),
    "0.1+10": Noise(Contaminated(0.1, 1, 10)),
    "0.001+100": Noise(Contaminated(1e-3, 1, 100)),
}

SETTINGS = [
    *((30, 10, noise, USUAL) for noise in NOISES),
    (30, 10, "0.001x100-faint", "ridge lasso huber"),
    (30, 10, "gaussian", "strong_lasso"),
    (30, 10, "t1.5-winsorised", "strong_lasso quantile"),
    (30, 1, "gaussian", "ols huber"),
    (30, 1, "0.01x10", "ols huber"),
    # Nearly square.
    (14, 10, "gaussian", "ols faint_ridge"),
    (16, 10, "t1.5-winsorised", "ols absolute"),
    (10, 10, "gaussian", "faint_ridge"),
    (20, 10, "0.001x100", "absolute huber huber_lasso"),
    (20, 10, "t2.5", "absolute huber quantile"),
    # Wide.
    (15, 30, "t4.5", "ols ridge lasso huber_ridge"),
    (15, 30, "0.001x100", "lasso huber_ridge huber_lasso"),
    # Skewed noise.
    *((30, 10, noise, SKEWED) for noise in ("lognormal1.2", "lognormal2", "0.1+10", "0.001+100")),
    # Multivariate-t rows, with their degrees of freedom.
    (30, 10, "gaussian", "ols lasso huber", 3),
    (30, 10, "t2.5", "huber huber_ridge huber_lasso", 3),
    (60, 5, "0.01x10", "ols huber absolute", 2.5),
    (60, 5, "0.001x100", "ridge huber huber_lasso", 3),
    *((30, 10, noise, TUNED) for noise in ("gaussian", "lognormal1.2", "t1.5")),
    *((30, 10, noise, OWN) for noise in ("gaussian", "lognormal1.2", "t1.5", "0.001x100")),
]


def studies(replications: int) -> dict[str, Study]:
    """Each setting by name, as in "30x10/t4.5/ols"; the name ends with its first estimator."""
    return dict(_study(seed, replications, *setting) for seed, setting in enumerate(SETTINGS))


def _study(
    seed: int, replications: int, n: int, p: int, noise: str, names: str, df: float | None = None
) -> tuple[str, Study]:
    rows = f"-rows{df}" if df else ""
    return f"{n}x{p}{rows}/{noise}/{names.split()[0]}", Study(
        design=Design(n=n, p=p, rows_df=df),
        signal=Signal(beta=[3, 1.5, 0, 0, 2]) if names == TUNED else Signal(),
        noise=(NOISES | OTHER_NOISES)[noise],
        estimators={name: ESTIMATORS[name] for name in names.split()},
        replications=round(replications * COSTLY.get(names, 1)),
        engine="dense",
        seed=seed,
    )
