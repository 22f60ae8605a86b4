"""What every benchmark shares: its options, its clock, and how it prints."""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

clock: Callable[[], float] = time.perf_counter


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line with the options that all benchmarks take."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--cpu-time", action="store_true", help="count CPU time, for a machine that is busy"
    )
    return options


def begin(options: argparse.ArgumentParser) -> argparse.Namespace:
    """Read the options, hold BLAS to one thread, and print the machine."""
    global clock
    import scipy.linalg  # noqa: F401  (NumPy and SciPy each load a BLAS, and both must be limited)

    arguments = options.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    threadpool_limits(1)
    print(f"{machine()}; one thread; {'CPU' if arguments.cpu_time else 'wall'} time\n", flush=True)
    return arguments


def machine() -> str:
    """The processor, and the kernels that BLAS chose for it."""
    details = Path("/proc/cpuinfo")
    lines = details.read_text(encoding="utf-8").splitlines() if details.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    libraries = {
        f"{library['internal_api']} {library['version']} ({library.get('architecture')} kernels)"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    processor = names[0] if names else platform.machine()
    return f"{processor}, {os.cpu_count()} cores; {', '.join(sorted(libraries))}"


def seconds(call: Callable[[], object]) -> float:
    """How long one call takes."""
    start = clock()
    call()
    return clock() - start


def best_seconds(call: Callable[[], object], budget: float = 0.2) -> float:
    """The fastest of as many calls as fit in the budget."""
    times = [seconds(call)]
    while sum(times) < budget and len(times) < 1000:
        times.append(seconds(call))
    return min(times)


def process_seconds(*arguments: str, **environment: str) -> float:
    """How long a new Python process takes with these arguments."""
    timer = clock if clock is time.perf_counter else lambda: sum(os.times()[2:4])
    start = timer()
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
    return timer() - start


def figure(value: float) -> str:
    """Three significant digits, without an exponent for large values."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def against(ratio: float, floor: float) -> tuple[str, str]:
    """Two table entries: a ratio, and the least that it should be."""
    return f"{figure(ratio)}×", f"{floor:g}×" + ("" if ratio >= floor else " **missed**")


def print_header(*titles: str) -> None:
    """Start a Markdown table, whose rows follow as they are measured."""
    print_row(*titles)
    print_row(*("---" for _ in titles))


def print_row(*entries: object) -> None:
    """One row of a Markdown table."""
    print("|", " | ".join(map(str, entries)), "|", flush=True)
