"""Checks that threads, kills, extension, shards, Dask and a full disk never show in results."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fastsim
from bench import measure
from fastsim.store.reader import Store

STUDY = """
seed = 4
design = { n = 200, p = 100, covariance = "ar1", rho = 0.5 }
noise = { law = "student_t", df = 1.5, winsorize = true, scale = [1, 30] }
estimators.ols = {}
estimators.huber = { loss = "huber", k = 1.5, penalty = "ridge", lam = 0.1 }
"""
PAPER_STUDY = Path(fastsim.__file__).parent / "paper" / "studies" / "figure4.toml"
PATIENCE_SECONDS = 300


def same_results(first: Path, second: Path) -> bool:
    """Whether two stores are complete and have the same result arrays, bit for bit."""
    a, b = Store(first), Store(second)
    return a.completed == b.completed == a.replications == b.replications and all(
        a.read(field, cell).tobytes() == b.read(field, cell).tobytes()
        for field in a.fields
        for cell in range(len(a.cells))
    )


def completed(path: Path) -> int:
    """The replications committed so far."""
    return Store(path).completed if path.exists() else 0


@contextmanager
def running(
    study: Path, path: Path, replications: int, *more: str, **environment: str
) -> Iterator[subprocess.Popen[str]]:
    """`fastsim run` in a process of its own, which is killed when the body ends."""
    options = ["-o", str(path), "--replications", str(replications), "--quiet", *more]
    with subprocess.Popen(
        [sys.executable, "-m", "fastsim", "run", str(study), *options],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition: Callable[[], bool], alive: Callable[[], bool]) -> None:
    """Poll for something that a running job should bring about."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if not alive() or time.monotonic() > deadline:
            raise RuntimeError("the run ended, or took too long, before the awaited moment")
        time.sleep(0.05)


def wait_for_commit(path: Path, process: subprocess.Popen[str]) -> None:
    """Return once the process has added to the store."""
    before = completed(path)
    wait_until(lambda: completed(path) > before, lambda: process.poll() is None)


@contextmanager
def file_size_limit(size: int) -> Iterator[None]:
    """Make writes beyond `size` bytes fail, here and in new processes, as on a full disk."""
    import resource  # Windows has none.

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of a Dask cluster of worker processes that listens only on this machine."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run_losing_a_worker(
    client: Any, study: Any, path: Path, replications: int, after: int = 0
) -> int:
    """Run on a cluster; kill -9 a busy worker once `after` are stored; return how many were."""
    address, pid = next(iter(client.run(os.getpid).items()))
    options = {"replications": replications, "scheduler": client.scheduler.address}
    with ThreadPoolExecutor(1) as background:
        run = background.submit(fastsim.run, study, path, progress=False, **options)
        wait_until(lambda: completed(path) >= after, lambda: not run.done())
        wait_until(lambda: len(client.processing().get(address, ())) > 1, lambda: not run.done())
        os.kill(pid, signal.SIGKILL)
        committed = completed(path)
        run.result()
    return committed


def threaded(study: Path, path: Path, replications: int) -> str:
    """Run on four threads."""
    fastsim.run(study, path, replications=replications, threads=4, progress=False)
    return "against 1 thread"


def newly_compiled(study: Path, path: Path, replications: int) -> str:
    """Begin in a process that compiles the solvers, and end in one that loads them."""
    cache = str(path.with_suffix(".cache"))
    with running(study, path, replications // 10, NUMBA_CACHE_DIR=cache) as process:
        process.communicate()
    first = completed(path)
    fastsim.run(study, path, replications=replications, progress=False)
    return f"the first {first:,} with an empty cache"


def killed(study: Path, path: Path, replications: int, kills: int, longest: float) -> str:
    """Kill the command at random moments, start-up included, and then let it finish."""
    moments, counts = random.Random(1), [0]
    for _ in range(kills):
        with running(study, path, replications, "--threads", "1") as process:
            time.sleep(moments.uniform(0, longest))
            if process.poll() is not None:
                raise RuntimeError(f"the run ended before its kill: {process.communicate()[1]}")
        counts.append(completed(path))
        if counts[-1] < counts[-2] or (path.exists() and Store(path).damaged):
            raise RuntimeError("a kill cost committed results")
    fastsim.run(study, path, replications=replications, progress=False)
    return f"{len({*counts}) - 1} of them after new commits; {counts[-1]:,} stored by the last"


def extended(study: Path, path: Path, replications: int) -> str:
    """Reach the count in three steps."""
    steps = (1, replications // 3 + 1, replications)
    for step in steps:
        fastsim.run(study, path, replications=step, progress=False)
    return " → ".join(f"{step:,}" for step in steps)


def merged(study: Path, path: Path, replications: int) -> str:
    """Run three shards and join them."""
    shards = [path.with_suffix(f".{number}.h5") for number in range(3)]
    for number, shard in enumerate(shards):
        fastsim.run(study, shard, replications=replications, shard=(number, 3), progress=False)
    fastsim.merge(shards, path)
    return "3 shards"


def on_dask(study: Path, path: Path, replications: int) -> str:
    """Run on two worker processes, one of which dies."""
    with local_cluster(2) as client:
        stored = run_losing_a_worker(client, study, path, replications, replications // 4)
    return f"a worker killed with {stored:,} stored"


def through_full_disk(study: Path, path: Path, replications: int) -> str:
    """Meet a full disk halfway through a run, and resume once there is room."""
    with running(study, path, replications) as process:
        wait_for_commit(path, process)
    with file_size_limit(path.stat().st_size // 2), running(study, path, replications) as process:
        message = process.communicate()[1].strip()
    if process.returncode != 1:
        raise RuntimeError(f"exit status {process.returncode} on a full disk: {message}")
    fastsim.run(study, path, replications=replications, progress=False)
    return f"exit status 1, {message.replace(str(path), path.name)!r}"


def interrupt_seconds(path: Path, number: signal.Signals) -> tuple[float, int]:
    """How long the paper's largest study takes to obey a signal, and its exit status."""
    with running(PAPER_STUDY, path, 20_000) as process:
        wait_for_commit(path, process)
        time.sleep(random.random())
        sent = time.perf_counter()
        process.send_signal(number)
        status = process.wait()
        return time.perf_counter() - sent, status


def calibrate(study: Path, directory: Path) -> tuple[float, float]:
    """The command's start-up time, and the most replications a second that one thread does."""
    sample = {"replications": 5000, "threads": 1, "progress": False}
    fastsim.run(study, directory / "compiled.h5", **sample)
    started = time.perf_counter()
    with running(study, directory / "start.h5", 1) as process:
        process.wait()
    startup, started = time.perf_counter() - started, time.process_time()
    fastsim.run(study, directory / "rate.h5", **sample)
    return startup, sample["replications"] / (time.process_time() - started)


def check_all(directory: Path, kills: int) -> bool:
    """Print the table; return whether every check held."""
    study, plain = directory / "study.toml", directory / "plain.h5"
    study.write_text(STUDY)
    startup, rate = calibrate(study, directory)
    count = round(rate * (0.6 * kills + 5))  # enough to outlast the kills
    fastsim.run(study, plain, replications=count, threads=1, progress=False)
    ways: dict[str, Callable[[Path, Path, int], str]] = {
        "4 threads": threaded,
        "newly compiled": newly_compiled,
        f"{kills} times kill -9": lambda *run: killed(*run, kills, startup + 2),
        "extended": extended,
        "merged": merged,
        "Dask": on_dask,
        "full disk": through_full_disk,
    }
    held = []
    measure.print_header(f"{count:,} replications of 4 cells", "result", "details")
    for index, (name, way) in enumerate(ways.items()):
        details = way(study, path := directory / f"{index}.h5", count)
        held.append(same_results(plain, path))
        measure.print_row(name, "identical" if held[-1] else "**differs**", details)
    for number in (signal.SIGINT, signal.SIGTERM):
        trials = [interrupt_seconds(directory / "paper.h5", number) for _ in range(3)]
        seconds, statuses = max(trials)[0], {status for _, status in trials}
        held.append(seconds < 1 and statuses == {130})
        result = f"{seconds:.2f} s" + " **missed**" * (not held[-1])
        measure.print_row(f"{number.name} in figure 4", result, f"slowest of 3; exit {statuses}")
    return all(held)


def main() -> None:
    """Run every check, and exit with 1 if any fails."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--kills", type=int, default=50)
    kills = options.parse_args().kills
    print(measure.machine(), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(0 if check_all(Path(directory), kills) else 1)


if __name__ == "__main__":
    main()
