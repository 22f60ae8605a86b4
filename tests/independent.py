"""The study of `data/examples/sparse.toml`, simulated with NumPy and scikit-learn alone."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, stats
from sklearn.linear_model import Lasso, lasso_path

STUDY = Path(__file__).parents[1] / "data" / "examples" / "sparse.toml"
METRICS = ["risk", "l2_norm", "l1_error", "true_positives", "false_positives"]
N, P = 100, 400
BETA = np.r_[3, 1.5, 0, 0, 2, np.zeros(P - 5)]
ROOT = linalg.cholesky(linalg.toeplitz(0.5 ** np.arange(P)))
NOISES = {
    "normal": lambda rng: rng.standard_normal(N),
    "t(1.5)": lambda rng: rng.standard_t(1.5, N),
    "log-normal": lambda rng: rng.lognormal(0, 1.2, N) - np.exp(0.72),
}


def fixed_lasso(X, y, lam=0.3):
    return Lasso(lam, tol=1e-7, max_iter=10**4).fit(X, y).coef_


def cross_validated_lasso(X, y):
    lams = np.abs((y - y.mean()) @ X).max() / N * np.geomspace(1, 0.01, 50)
    errors = np.zeros(50)
    for fold in range(5):
        out = np.arange(N) % 5 == fold
        means, mean = X[~out].mean(axis=0), y[~out].mean()
        coefs = lasso_path(X[~out] - means, y[~out] - mean, alphas=lams, tol=1e-5)[1]
        errors += np.abs((y[out] - mean)[:, None] - (X[out] - means) @ coefs).sum(axis=0)
    return fixed_lasso(X, y, lams[errors.argmin()] * (1 + 1e-9))


def simulate(estimators, replications, seed):
    """A row for each fit."""
    rng, rows = np.random.default_rng(seed), []
    for noise, draw in NOISES.items():
        for _ in range(replications):
            X = rng.standard_normal((N, P)) @ ROOT
            y = X @ BETA + draw(rng)
            for name, estimator in estimators.items():
                with warnings.catch_warnings(action="ignore"):
                    coef = estimator(X, y)
                e, found = coef - BETA, coef != 0
                norms = np.sum((ROOT @ e) ** 2) / P, np.linalg.norm(e), np.abs(e).sum()
                rows.append((name, noise, *norms, found[BETA != 0].sum(), found[BETA == 0].sum()))
    return pd.DataFrame(rows, columns=["estimator", "noise", *METRICS])


def p_values(ours, theirs):
    """Of a two-sample test on each metric, for each estimator and noise that `theirs` has."""
    own = ours.groupby(["estimator", "noise"])
    return {
        (*key, metric): stats.ks_2samp(
            own.get_group(key)[metric].round(9), fits[metric].round(9), method="asymp"
        ).pvalue
        for key, fits in theirs.groupby(["estimator", "noise"])
        for metric in METRICS
    }
