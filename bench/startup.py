"""Times fresh processes: the help text, a tiny run with a warm cache, and the first run of all."""

import tempfile
from pathlib import Path

from bench import measure

TINY_STUDY = """
replications = 100
design = { n = 40, p = 20, covariance = "ar1", rho = 0.5 }
noise = { law = "student_t", df = 1.5, winsorize = true }
estimators.huber = { loss = "huber", k = 1.5, penalty = "ridge", lam = 0.1 }
"""
FIRST_RUN_SECONDS = 30


def tiny_run(**environment: str) -> float:
    """How long `fastsim run` takes on a tiny study, into a new store."""
    with tempfile.TemporaryDirectory() as directory:
        study = Path(directory, "tiny.toml")
        study.write_text(TINY_STUDY, encoding="utf-8")
        store = str(study.with_suffix(".h5"))
        return measure.process_seconds(
            "-m", "fastsim", "run", str(study), "-o", store, **environment
        )


def print_limit(name: str, seconds: float, limit: float, meaning: str) -> None:
    """One row."""
    measure.print_row(
        name, f"{seconds:.3f}", f"{limit:.3f}" + " **missed**" * (seconds > limit), meaning
    )


def main() -> None:
    """Print the table."""
    options = measure.parser(__doc__)
    options.add_argument("--repeats", type=int, default=5, help="the best of these is shown")
    repeats = range(measure.begin(options).repeats)
    measure.print_header("command", "seconds", "limit", "which is")
    numpy = min(measure.process_seconds("-c", "import numpy") for _ in repeats)
    usage = min(measure.process_seconds("-m", "fastsim", "--help") for _ in repeats)
    print_limit("`fastsim --help`", usage, numpy, "`import numpy`")
    libraries = min(measure.process_seconds("-c", "import numba, h5py") for _ in repeats)
    with tempfile.TemporaryDirectory() as cache:
        first = tiny_run(NUMBA_CACHE_DIR=cache)
        warm = min(tiny_run(NUMBA_CACHE_DIR=cache) for _ in repeats)
    print_limit("tiny run, warm cache", warm, 3 * libraries, "3 × `import numba, h5py`")
    print_limit("tiny run, empty cache", first, FIRST_RUN_SECONDS, "the aim")


if __name__ == "__main__":
    main()
