"""The command itself, in a process that is killed, signalled or out of disk space."""

import signal

import numpy as np
import pytest
import xarray

import fastsim
from bench.survival import file_size_limit, running, same_results, wait_for_commit
from fastsim.store.reader import Store
from tests.platforms import posix_only
from tests.simulate.runs import run

pytestmark = posix_only

# More than any of these runs lives to finish.
ENDLESS = 1_000_000


def test_a_run_is_read_while_it_lasts_and_keeps_its_results_however_it_ends(
    small_study, plain_run, path, tmp_path
):
    for number, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 130)):
        with running(small_study, path, ENDLESS) as process:
            wait_for_commit(path, process)
            seen = fastsim.load(path).summary_rows("risk")[0]["replications"]
            with xarray.open_dataset(path) as dataset:
                live = dataset.risk[-1].values
            with pytest.raises(fastsim.InputError, match="another process is writing"):
                run(small_study, path)
            process.send_signal(number)
            assert process.wait() == status
        assert seen <= Store(path).completed < ENDLESS and not Store(path).damaged
    shown = np.flatnonzero(~np.isnan(live))
    count = max(shown[-1], Store(path).replication_numbers()[-1]) + 1
    resumed = run(small_study, path, replications=count)
    plain = run(small_study, tmp_path / "plain.h5", replications=count)
    for field in plain.fields:
        assert np.array_equal(resumed.read(field, -1, count), plain.read(field, -1))
    assert np.array_equal(live[shown], plain.read("risk", -1)[shown])
    assert sorted(each.name for each in tmp_path.iterdir()) == ["plain.h5", "store.h5"]


def test_a_full_disk_gives_one_message_and_the_store_resumes(small_study, plain_run, path):
    run(small_study, path, replications=10)
    with file_size_limit(path.stat().st_size + 5000), running(small_study, path, 1000) as process:
        message = process.communicate()[1]
    assert process.returncode == 1
    assert message.count("\n") == 1 and "make room on the disk" in message
    assert Store(path).completed == 10
    assert same_results(plain_run, run(small_study, path).path)
