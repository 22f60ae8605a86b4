import dataclasses
import multiprocessing
import os
import socket
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from bench.survival import local_cluster, run_losing_a_worker, same_results
from fastsim import FastsimError, InputError, Study
from fastsim.simulate import remote
from fastsim.simulate.job import Job
from tests.platforms import posix_only
from tests.simulate.runs import run

pytestmark = pytest.mark.usefixtures("short_blocks")


def test_the_callers_threads_give_the_same_results_and_stay_open(small_study, plain_run, path):
    with ThreadPoolExecutor(8) as pool:
        run(small_study, path, executor=pool)
        assert pool.submit(abs, -1).result() == 1
    assert same_results(plain_run, path)


def test_a_long_run_sends_several_blocks_in_a_task(small_study, plain_run, path):
    sizes = []

    class Counting(ThreadPoolExecutor):
        def submit(self, function, parcel, batch):
            sizes.append(len(batch))
            return super().submit(function, parcel, batch)

    with Counting(1) as pool:
        run(small_study, path, executor=pool, threads=1)
    assert sizes == [8, 8] and same_results(plain_run, path)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    ("method", "processes"), [pytest.param("fork", 8, marks=posix_only), ("spawn", 1)]
)
def test_a_process_pool_started_after_a_run(
    small_study, plain_run, path, monkeypatch, method, processes
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with ProcessPoolExecutor(processes, multiprocessing.get_context(method)) as pool:
        store = run(small_study, path, executor=pool)
        libraries = pool.submit(threadpool_info).result()
        run(small_study, path)  # The idle workers do not hold the lock.
    assert same_results(plain_run, path)
    assert len(np.unique(store.read("noise_energy", 0))) == 1000
    assert {each["num_threads"] for each in libraries if each["user_api"] == "blas"} == {1}


def test_a_broken_pool_is_explained_and_the_store_resumes(small_study, plain_run, path):
    context = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, context, initializer=os._exit, initargs=(1,)) as pool,
        pytest.raises(FastsimError, match=r"BrokenProcessPool.*resume"),
    ):
        run(small_study, path, executor=pool)
    assert same_results(plain_run, run(small_study, path).path)


def test_a_worker_of_another_version_refuses(small_study):
    parcel = remote.Parcel.of(Job(Study.from_toml(small_study)))
    with pytest.raises(FastsimError, match="one version everywhere"):
        remote.compute_blocks(parcel._replace(version=("0.0", 0)), [range(1)])


def test_dask_survives_the_death_of_a_worker(small_study, plain_run, path, tmp_path):
    other = dataclasses.replace(Study.from_toml(small_study), seed=8, replications=100)
    with local_cluster(2) as client:
        assert run_losing_a_worker(client, small_study, path, 1000) < 1000
        run(other, tmp_path / "client.h5", executor=client)
    assert same_results(plain_run, path)
    assert same_results(run(other, tmp_path / "threads.h5").path, tmp_path / "client.h5")


def test_a_scheduler_that_does_not_answer_leaves_no_file(small_study, path, monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:  # bound, so that the port is ours, but never listening
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(FastsimError, match="cannot reach a Dask scheduler"):
            run(small_study, path, scheduler=f"tcp://{address}")
        with pytest.raises(InputError, match="not the address of a Dask scheduler"):
            run(small_study, path, scheduler=f"nonsense://{address}")
    assert not list(path.parent.iterdir())
