"""Stores of real studies whose results and predictions are given, not simulated."""

import math
from typing import NamedTuple

import numpy as np

from fastsim import Design, Estimator, Huber, Noise, Results, Ridge, StudentT, Study
from fastsim.store.header import study_header
from fastsim.theory.prediction import Prediction
from tests.store.samples import write_store

HOSTILE_NAMES = ["<b>&_%$ é", "=1+1", r"$\frac{x$", "_hidden", r"[*] \input{a}~^#--λ中", '-a,"b"']


class Route(NamedTuple):
    """As much of a cell's route as analysis reads."""

    shared_design: bool
    solver: str = "cd"


def huber_ridge(k=1.5, lam=0.1, **options):
    return Estimator(Huber(k), Ridge(), lam=lam, **options)


def study_of(
    estimators=None, *, n=2000, p=1000, df=1.5, law=None, winsorize=True, scale=1.0, **options
):
    return Study(
        design=Design(n=n, p=p),
        estimators=estimators or {"ols": Estimator()},
        **{"noise": Noise(law or StudentT(df), winsorize=winsorize, scale=scale)} | options,
    )


def results_of(path, study, risk, predicted=1.0, prediction=None, shared_design=True, **fields):
    """`risk` is [cell, replication] or one row for all; `predicted` is a risk for each or all."""
    cells = study.cells
    predictions = [
        Prediction(
            prediction_error=level * cell.p,
            l2_error=2 * level,
            relative_se=0.0,
            degrees_of_freedom=min(cell.n, cell.p),
            floor=1.0,
            l2_floor=3.0,
            energy_mean=math.nan,
            reason="",
        )._replace(**prediction or {})
        for cell, level in zip(cells, np.broadcast_to(predicted, len(cells)).tolist(), strict=True)
    ]
    header = study_header(study, predictions, [Route(shared_design)] * len(cells), 0)
    risk = np.broadcast_to(risk, (len(cells), np.shape(risk)[-1]))
    return Results(write_store(path / "run.h5", header, risk, **fields))


def skewed(seed, shape):
    """Positive draws with mean 1 and skewness 1."""
    return np.random.default_rng(seed).gamma(4, 1 / 4, shape)
