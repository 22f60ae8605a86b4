"""Replayed fits against the oracle, at sizes that reach the code for large matrices."""

import pytest

from fastsim.designs import dense
from fastsim.losses import Absolute, Huber, Quantile, Squared
from fastsim.model.entries import ENTRIES
from fastsim.model.noise import StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.simulate.plan import LARGEST_ROTATION
from fastsim.study import Design, Estimator, Noise, Study
from tests.replays import audit, failures, unrescued

AR1 = {"covariance": "ar1", "rho": 0.5}


def audited(design, engine, loss, penalty, lam, solver, scale=1):
    """The simulator's block, once the named solver alone has been found accurate."""
    study = Study(
        design=design,
        noise=Noise(StudentT(1.5), winsorize=True, scale=scale),
        estimators={"only": Estimator(loss, penalty, lam, solver=solver)},
        engine=engine,
    )
    simulator = unrescued(study)
    assert failures(audit(simulator, study.cells, 1), study.tol) == []
    return simulator.run(0, 1)


@pytest.mark.parametrize(
    ("entries", "storage", "n"),
    [
        ("gaussian", dense.DOUBLED, 1003),
        ("rademacher", dense.SIGNS, 3503),
    ],
    ids=["int16 copy", "int8"],
)
@pytest.mark.parametrize(
    ("loss", "penalty", "lam", "scale"),
    [
        (Squared(), Lasso(), 0.05, 1),
        (Huber(1.5), Lasso(), 0.02, [1, 10]),
        (Absolute(), Ridge(), 0.1, 1),
    ],
    ids=["every row awake", "sleeping rows and a warm start", "a kink"],
)
def test_message_passing_by_panels(loss, penalty, lam, scale, entries, storage, n):
    p = 301
    layout = dense.dense_layout(n, p, ENTRIES[entries])
    assert layout.storage is storage and n % layout.panel > 0
    design = Design(n=n, p=p, entries=entries, **AR1)
    audited(design, "dense", loss, penalty, lam, "amp", scale)


@pytest.mark.parametrize("entries", ["gaussian", "rademacher"])
def test_conjugate_gradients_on_a_compactly_stored_matrix(entries):
    design = Design(n=1003, p=301, entries=entries, **AR1)
    audited(design, "dense", Huber(1.5), Ridge(), 0.1, "cg", scale=[1, 1e4])


@pytest.mark.parametrize("engine", ["dense", "lazy"])
def test_conjugate_gradients_find_the_fit_of_least_norm(engine):
    audited(Design(n=100, p=400), engine, Squared(), None, None, "cg", scale=[1e-3, 1e3])


@pytest.mark.parametrize("solver", ["cg", "amp"])
def test_an_autoregression_too_wide_to_rotate(solver):
    design = Design(n=300, p=LARGEST_ROTATION + 3, **AR1)
    audited(design, "lazy", Huber(1.5), Ridge(), 0.5, solver)


@pytest.mark.parametrize(
    ("loss", "penalty", "lam", "scale"),
    [
        (Absolute(), Ridge(), 0.02, 1),
        (Quantile(0.8), Ridge(), 0.01, 1),
        (Huber(1.5), Lasso(), 0.01, 10),
    ],
    ids=str,
)
def test_a_long_lazy_run_stays_true_to_one_matrix(loss, penalty, lam, scale):
    block = audited(Design(n=800, p=400, **AR1), "lazy", loss, penalty, lam, "amp", scale)
    assert block.columns["iterations"].min() > 60
