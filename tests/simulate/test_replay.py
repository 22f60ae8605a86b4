import numpy as np
import pytest

import fastsim
from fastsim import FastsimError, InputError
from fastsim.simulate import replay
from fastsim.store.reader import Store
from tests.simulate.runs import run
from tests.store.samples import write_store


def test_a_shards_fit_is_replayed_by_its_number_in_the_whole_run(small_study, plain_run, path):
    run(small_study, path, shard="1/3", replications=10)
    fit = fastsim.replay(fastsim.load(path), "ols", 7, {"scale": "10"})
    error = np.linalg.lstsq(fit.X, fit.y)[0] - fit.beta
    stored = Store(plain_run).read("risk", 3)[7]
    assert error @ fit.covariance @ error / 20 == pytest.approx(stored, rel=1e-5)
    with pytest.raises(InputError, match="no valid result for replication 6"):
        fastsim.replay(path, "ols", 6, {"scale": 10})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ols", 0), "choose one with a value of scale"),
        (("osl", 0, {"scale": 1}), 'did you mean "ols"'),
        (("ols", 1000, {"scale": 1}), "from 0 to 999"),
        (("ols", 0, {"scale": 3}), "one of the values swept"),
    ],
)
def test_a_fit_that_is_not_there_is_refused(plain_run, arguments, message):
    with pytest.raises(InputError, match=message):
        fastsim.replay(plain_run, *arguments)


def test_a_replay_that_misses_the_stored_risk_is_refused(plain_run, path):
    true = Store(plain_run)
    write_store(path, true.header, [1.001 * true.read("risk", cell, 5) for cell in range(4)])
    with pytest.raises(FastsimError, match="not the stored fit"):
        fastsim.replay(path, "ols", 2, {"scale": 1})


def test_a_design_beyond_memory_is_not_replayed(plain_run, monkeypatch):
    monkeypatch.setattr(replay, "usable_memory", lambda: 10_000)
    with pytest.raises(InputError, match="40 × 20 design needs about 16 kB"):
        fastsim.replay(plain_run, "ols", 2, {"scale": 1})
