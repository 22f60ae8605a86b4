import numpy as np
import pytest

from bench.survival import same_results
from fastsim import Contaminated, Design, Estimator, InputError, Noise, Study
from fastsim.simulate import runner
from fastsim.simulate.stopping import MINIMUM_REPLICATIONS, next_count, worst_precision
from fastsim.store.reader import Store
from tests.simulate.runs import STUDY, run, study_file, use_blocks_of
from tests.store.samples import stored_cell, write_store

TARGET = {"target_mcse": 0.03, "replications": 10**9}
STUDY_DATA = {"tol": 1e-5, "estimators": {}}


def worst(store, count):
    risks = np.array([store.read("risk", cell)[:count] for cell in range(len(store.cells))])
    return max(risks.std(axis=1, ddof=1) / risks.mean(axis=1)) / np.sqrt(count)


@pytest.fixture(scope="module")
def stopped(small_study, tmp_path_factory):
    return run(small_study, tmp_path_factory.mktemp("target") / "s.h5", threads=1, **TARGET)


def test_the_run_stops_soon_after_every_mean_is_precise(stopped, small_study, path):
    count = stopped.completed
    assert worst(stopped, count) <= TARGET["target_mcse"] < worst(stopped, count // 2)
    assert same_results(stopped.path, run(small_study, path, replications=count).path)


def test_threads_blocks_and_interruption_do_not_move_the_stop(
    stopped, small_study, path, monkeypatch
):
    def interrupt_second_look(count, *rest):
        if count > MINIMUM_REPLICATIONS:
            raise KeyboardInterrupt
        return next_count(count, *rest)

    use_blocks_of(37, monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "next_count", interrupt_second_look)
        run(small_study, path, threads=3, **TARGET)
    assert Store(path).completed < stopped.completed
    for _ in range(2):
        assert same_results(stopped.path, run(small_study, path, threads=3, **TARGET).path)


def test_a_loose_target_still_takes_the_minimum(small_study, path):
    assert run(small_study, path, target_mcse=0.9).completed == MINIMUM_REPLICATIONS


@pytest.mark.parametrize("cap", [1, 150])
def test_the_cap_holds_and_says_so(small_study, path, capsys, cap):
    assert (
        run(small_study, path, target_mcse=1e-6, replications=cap, progress=True).completed == cap
    )
    assert "without reaching the target" in capsys.readouterr().err


def test_a_risk_without_a_variance_is_refused(tmp_path, path):
    study = study_file(tmp_path, STUDY.replace("winsorize = true", ""))
    with pytest.raises(InputError, match=r"'ols', scale = 1\.0, the risk has no finite mean"):
        run(study, path, target_mcse=0.1)
    assert not path.exists()


@pytest.mark.parametrize(
    ("value", "expected"), [(0, 0), (3, 0), (np.nan, np.inf), (np.inf, np.inf)]
)
def test_constant_risks_are_precise_and_non_finite_ones_never_are(path, value, expected):
    cells = [stored_cell(l1=0, l2=0, growth=2)]
    store = write_store(path, cells, np.full((1, 100), value), study_data=STUDY_DATA)
    precision = worst_precision(store, 100)
    assert (precision.relative_mcse, bool(precision.obstacle)) == (expected, expected > 0)
    assert 110 <= next_count(100, precision, 0.01) <= 400


def test_a_run_does_not_stop_before_it_has_met_the_outliers_that_carry_the_mean(path, capsys):
    noise = Noise(Contaminated(1e-5, 1000))
    study = Study(design=Design(n=40, p=20), noise=noise, estimators={"ols": Estimator()})
    assert run(study, path, target_mcse=0.3, replications=300, progress=True).completed == 300
    assert "without reaching the target" in capsys.readouterr().err
    risk = run(study, path, target_mcse=0.3, replications=10**6).read("risk", 0)
    assert 10 / (40 * 1e-5) < len(risk) < 10**6
