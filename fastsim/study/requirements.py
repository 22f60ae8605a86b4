"""What an estimator needs of the data that it is given, checked before anything is simulated."""

import math

from fastsim.errors import InputError
from fastsim.losses import Loss
from fastsim.model.covariance import Covariance
from fastsim.penalties import Shrinkage, shrinkage_of
from fastsim.study.cell import AnyCell, Cell, Model
from fastsim.study.estimator import Estimator


def check_fits(cell: AnyCell) -> None:
    """Refuse a cell whose fit is not defined, or would depend on which solver found it."""
    model, method = cell.model, cell.method
    if not isinstance(method, Estimator):
        return
    if not isinstance(model, Model):
        _check_without_model(method)
    elif method.lam_tilde is not None and math.isinf(model.variance):
        raise InputError(
            f"lam_tilde needs a finite σₙ², which {model.law.name} noise of tail index 2 does not "
            "have; use lam"
        )
    if isinstance(cell, Cell):
        candidates = [(cell.loss, cell.shrinkage)]
    else:
        lam, families = min(cell.lams or [1.0]), method.at(cell.point).families()
        candidates = [(loss, shrinkage_of(penalty, lam)) for _, loss, penalty in families]
    for loss, shrinkage in candidates:
        if isinstance(model, Model):
            _check_covariance(model.covariance, shrinkage)
        check_rows(loss, shrinkage, method, cell.n, cell.p)


def check_rows(loss: Loss, shrinkage: Shrinkage, method: Estimator, n: int, p: int) -> None:
    """Refuse a candidate that so few rows cannot fit, whole or in its folds."""
    if method.folds and method.folds > n:
        raise InputError(
            f"folds = {method.folds} is more than the {n} rows; use from 2 to {n} folds"
        )
    rows = n - math.ceil(n / method.folds) if method.folds else n
    if shrinkage.is_absent and p + method.intercept > rows and not loss.quadratic:
        size = f"n = {n}" if rows == n else f"the {rows} rows that a fold keeps"
        raise InputError(
            f"{loss.name} loss has no unique fit at p = {p}"
            f"{' and an intercept' * method.intercept} > {size} without a penalty; add one "
            "with lam above 0, or use squared loss for the minimum-norm fit"
        )


def _check_without_model(method: Estimator) -> None:
    if method.lam_tilde is not None:
        raise InputError("lam_tilde needs the noise's variance, which Data does not give; use lam")
    if method.center == "prior":
        raise InputError('center = "prior" needs a prior, which Data does not give')
    if method.select == "theory":
        raise InputError('select = "theory" cannot serve your own Data; use select = "cv"')


def _check_covariance(covariance: Covariance, shrinkage: Shrinkage) -> None:
    if shrinkage.is_absent and covariance.rank < covariance.p:
        raise InputError(
            f"the covariance is singular (rank {covariance.rank} at p = {covariance.p}), so there "
            'is no unique fit without a penalty; use penalty = "ridge" with lam above 0, or drop '
            "the redundant columns"
        )
    if shrinkage.selects and not shrinkage.is_curved and covariance.has_ties(shrinkage.group_size):
        tied = "columns" if shrinkage.group_size == 1 else "groups"
        raise InputError(
            f"the covariance is singular, with {tied} that repeat or average others, so this "
            'penalty has no unique fit; use penalty = "ridge", or "elastic_net" with l1_ratio '
            f"below 1, or drop the redundant {tied}"
        )
