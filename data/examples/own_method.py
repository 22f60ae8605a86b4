"""A method of one's own on a real X with heteroscedastic noise. Run it to print the table."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LassoCV

import fastsim

COLUMNS = load_diabetes(scaled=False).data
COLUMNS = (COLUMNS - COLUMNS.mean(axis=0)) / COLUMNS.std(axis=0)
BETA = np.array([0, 0, 3, 1.5, 0, 0, 0, 0, 2, 0])


def draw(rng, n, df):
    """Some of the patients, with noise that grows with their body mass index."""
    X = COLUMNS[rng.choice(len(COLUMNS), n, replace=False)]
    noise = np.exp(X[:, 2] / 2) * rng.standard_t(df, n)
    return fastsim.Sample(X, X @ BETA + noise, BETA)


def trimmed_lasso(X, y, share):
    """The lasso, fitted again and again without the rows that it fits worst."""
    rows = np.arange(len(y))
    for _ in range(5):
        fit = fastsim.fit(X[rows], y[rows], penalty=fastsim.Lasso(), lam=0.1, intercept=True)
        rows = np.argsort(np.abs(y - fit.predict(X)))[: round((1 - share) * len(y))]
    return fit.coef


study = fastsim.Study(
    seed=1,
    replications=100,
    data=fastsim.Data(draw, n=100, df=[1.5, 5]),
    estimators={
        "trimmed": fastsim.Procedure(trimmed_lasso, share=[0.1, 0.2]),
        "LassoCV": LassoCV(),
        "Huber lasso": fastsim.Estimator(
            fastsim.Huber([0.7, 1.5, 4]), fastsim.Lasso(), intercept=True, select="cv"
        ),
    },
)

if __name__ == "__main__":
    print(fastsim.run(study, "own_method.h5").table_text())
