"""What differs between operating systems, and between the versions on a cluster."""

import errno
import os
import subprocess
import sys
from concurrent.futures import Future

import filelock
import h5py
import pytest

import fastsim
from fastsim import FastsimError, InputError
from fastsim.simulate.workers import Workers
from fastsim.study import models
from tests.simulate.runs import STUDY, study_file


@pytest.fixture
def study(tmp_path):
    return study_file(tmp_path, STUDY.replace("huber/ridge", "λ = 0.1"))


def run(study, path, replications, **options):
    return fastsim.run(study, path, replications=replications, progress=False, **options)


def test_a_store_is_extended_while_its_results_are_held(study, tmp_path):
    first = run(study, tmp_path / "s.h5", 5)
    before = first.to_frame()
    assert run(study, tmp_path / "s.h5", 9).store.completed == 9
    assert first.to_frame().equals(before)


@pytest.mark.skipif(sys.platform != "win32", reason="only there does a reader bar a writer")
def test_a_store_that_another_program_holds_is_left_whole(study, tmp_path):
    run(study, tmp_path / "s.h5", 5)
    with h5py.File(tmp_path / "s.h5"), pytest.raises(InputError, match="has it open"):
        run(study, tmp_path / "s.h5", 9)
    assert fastsim.load(tmp_path / "s.h5").store.completed == 5


def test_redirected_output_is_utf_8_whatever_the_code_page(study, tmp_path):
    run(study, tmp_path / "s.h5", 5)
    command = [sys.executable, "-m", "fastsim", "table", tmp_path / "s.h5"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, capture_output=True, input=b"", check=True)
    assert "λ = 0.1" in done.stdout.decode()


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOTSUP, 524])
def test_a_file_system_without_locks_gets_a_warning(code, study, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(code, "not supported")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    with pytest.warns(RuntimeWarning, match="has no locks"):
        assert run(study, tmp_path / "s.h5", 3).store.completed == 3


def test_a_signal_that_numpy_now_draws_differently_is_not_mixed_in(study, tmp_path, monkeypatch):
    shards = [tmp_path / f"{number}.h5" for number in range(2)]
    run(study, shards[0], 4, shard="0/2")
    draw = models.draw_coefficients
    monkeypatch.setattr(models, "draw_coefficients", lambda seed, *rest: draw(seed + 1, *rest))
    run(study, shards[1], 4, shard="1/2")
    with pytest.raises(InputError, match=r"β\* or the prior differs"):
        run(study, shards[0], 6, shard="0/2")
    with pytest.raises(InputError, match=r"β\* or the prior differs"):
        fastsim.merge(shards, tmp_path / "merged.h5")


def losing(times):
    """Workers that lose the task of replication 1 so many times."""

    def submit(batch):
        future = Future()
        if batch == [range(1, 2)] and next(losses, None) is not None:
            future.set_exception(ConnectionError("the worker died"))
        else:
            future.set_result(batch)
        return future

    losses = iter(range(times))
    wanted = (range(start, start + 1) for start in range(3))
    return Workers(submit, 2, lost=(ConnectionError,)).blocks(wanted, 3)


def test_a_task_whose_workers_die_is_started_again_but_not_for_ever():
    assert sorted(block.start for blocks in losing(2) for block in blocks) == [0, 1, 2]
    with pytest.raises(FastsimError, match="the worker died"):
        list(losing(100))
