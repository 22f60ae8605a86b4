"""One-cell studies for the theory's tests."""

from fastsim.losses import Squared
from fastsim.model.noise import Gaussian
from fastsim.study import Design, Estimator, Noise, Signal, Study
from fastsim.theory.predict import predict_cell

SQUARED, GAUSSIAN = Squared(), Gaussian()


def study_of(
    n=200,
    p=100,
    loss=SQUARED,
    penalty=None,
    law=GAUSSIAN,
    *,
    rho=None,
    covariance="identity",
    entries=None,
    scale=1.0,
    winsorize=False,
    signal=None,
    **estimator,
):
    covariance = "ar1" if rho is not None and covariance == "identity" else covariance
    return Study(
        design=Design(n=n, p=p, covariance=covariance, rho=rho, **entries or {}),
        signal=signal or Signal(),
        noise=Noise(law, winsorize=winsorize, scale=scale),
        estimators={"only": Estimator(loss, penalty, **estimator)},
        seed=1,
    )


def cell_of(*arguments, **options):
    (cell,) = study_of(*arguments, **options).cells
    return cell


def predicted(*arguments, **options):
    return predict_cell(cell_of(*arguments, **options), seed=1)


def error_of(*arguments, **options):
    return predicted(*arguments, **options).prediction_error
