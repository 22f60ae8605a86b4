"""Measures a run at scale: ten million replications, every core, and a 200,000 × 100,000 design.

Each run is in a new process, so that its peak memory, which Linux reports, is its own.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import fastsim
from bench import measure
from fastsim import Design, Estimator, Huber, Noise, Ridge, StudentT, Study
from fastsim.machine import usable_cores

MILLION = 1_000_000


class Cost(NamedTuple):
    """What a call took."""

    seconds: float
    caller_seconds: float  # CPU time of the calling thread, which does everything but the fits
    megabytes: float


def study_of(n: int, estimator: Estimator, scale: Any = 1.0) -> Study:
    """The paper's model, with p = n/2."""
    design = Design(n=n, p=n // 2, covariance="ar1", rho=0.5)
    noise = Noise(StudentT(1.5), winsorize=True, scale=scale)
    return Study(design=design, noise=noise, estimators={"fit": estimator}, seed=1)


def huber(n: int) -> Study:
    """The paper's Huber cell at another size."""
    return study_of(n, Estimator(Huber(1.5), Ridge(), lam=0.1))


def cost_of(call: Callable[[], object], cpu_time: bool) -> Cost:
    """Time a call, and read this process's peak memory."""
    clock = time.process_time if cpu_time else time.perf_counter
    started, caller_started = clock(), time.thread_time()
    call()
    seconds, caller_seconds = clock() - started, time.thread_time() - caller_started
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return Cost(seconds, caller_seconds, int(status.split("VmHWM:")[1].split()[0]) / 1000)


def run(study: Study, path: Path, replications: int, threads: int, cpu_time: bool) -> Cost:
    """A whole run, after one replication that loads the libraries and the compiled code."""
    options = {"threads": threads, "progress": False}
    with tempfile.TemporaryDirectory() as directory:
        fastsim.run(study, Path(directory, "warm.h5"), replications=1, **options)
    return cost_of(lambda: fastsim.run(study, path, replications=replications, **options), cpu_time)


def summarise(path: Path, cpu_time: bool) -> Cost:
    """Opening a store and summarising it, imports included."""
    return cost_of(lambda: fastsim.load(path).summary_rows("risk"), cpu_time)


class Bench(NamedTuple):
    """The measurements, with their stores in `directory`."""

    directory: Path
    cpu_time: bool

    def apart(self, function: Callable[..., Cost], *arguments: Any) -> Cost:
        """Call a function in a new process."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(function, *arguments, self.cpu_time).result()

    def run(self, name: str, study: Study, replications: int, threads: int = 1) -> Cost:
        """Run a study into a new store, after a process that bears the cost of any compiling."""
        for count in (1, replications):
            (self.directory / name).unlink(missing_ok=True)
            cost = self.apart(run, study, self.directory / name, count, threads)
        return cost

    def replications(self) -> None:
        """Memory, time and the store's share, for the cheapest kind of replication."""
        study = study_of(40, Estimator())
        one, ten = (self.run(f"{count}m", study, count * MILLION) for count in (1, 10))
        report("40 × 20 OLS, µs a replication: 1 million", one.seconds)
        report("the same: 10 million", ten.seconds / 10)
        report("time of 10 million over 1 million", ten.seconds / one.seconds, most=11)
        report("peak MB: 10 million", ten.megabytes)
        report("peak of 10 million over 1 million", ten.megabytes / one.megabytes, most=1.2)
        report("% of the time in store and runner", 100 * ten.caller_seconds / ten.seconds, most=5)
        summary = self.apart(summarise, self.directory / "10m")
        report("summary of 10 million: seconds", summary.seconds, most=10)
        report("summary of 10 million: peak MB", summary.megabytes)
        self.run("cells", study_of(40, Estimator(), scale=range(1, 21)), MILLION)
        few, many = (self.apart(summarise, self.directory / name) for name in ("1m", "cells"))
        report("summary's peak, 20 cells over 1", many.megabytes / few.megabytes, most=1.2)

    def threads(self) -> None:
        """The gain from each doubling of the threads, in wall time; the best of two runs each."""
        wall, rates = self._replace(cpu_time=False), []
        for count in (2**power for power in range(usable_cores().bit_length())):
            runs = (wall.run("threads", huber(2000), 10_000 * count, count) for _ in range(2))
            rates.append(count / min(cost.seconds for cost in runs))
            if count > 1:
                name = f"2000 × 1000 Huber + ridge: {count} threads over one"
                report(name, rates[-1] / rates[0], least=0.9 * count)

    def sizes(self) -> None:
        """The cost of a replication as the design grows, and the largest against its prediction."""
        per_row = []
        for n in (2000, 20_000, 200_000):
            count = 20 * MILLION // n
            cost = self.run("size", huber(n), count)
            per_row.append(cost.seconds / count / n)
            report(f"{n:,} × {n // 2:,} Huber + ridge: ms a replication", 1e3 * n * per_row[-1])
        report("cost per row, largest over smallest", per_row[-1] / per_row[0])
        report("the largest: peak MB", cost.megabytes, most=2000)
        (row,) = fastsim.load(self.directory / "size").summary_rows("risk")
        report("the largest: unconverged fits", row["unconverged"], most=0)
        gap = abs(row["mean"] - row["predicted"])
        report("the largest: % from its prediction", 100 * gap / row["predicted"])
        report("the same in standard errors", gap / row["mcse"], most=3)


def report(name: str, value: float, least: float | None = None, most: float | None = None) -> None:
    """One row, with the bound that the value should keep."""
    bound = f"≥ {least:g}" if least is not None else f"≤ {most:g}" if most is not None else ""
    missed = (least is not None and value < least) or (most is not None and value > most)
    measure.print_row(name, measure.figure(value), bound + " **missed**" * missed)


def main() -> None:
    """Print the table."""
    parts = ("replications", "threads", "sizes")
    options = measure.parser(__doc__)
    options.add_argument("--only", choices=parts, action="append", help="may be repeated")
    arguments = options.parse_args()
    print(f"{measure.machine()}; {'CPU' if arguments.cpu_time else 'wall'} time\n")
    measure.print_header("quantity", "measured", "bound")
    for part in arguments.only or parts:
        with tempfile.TemporaryDirectory() as directory:
            getattr(Bench(Path(directory), arguments.cpu_time), part)()


if __name__ == "__main__":
    main()
