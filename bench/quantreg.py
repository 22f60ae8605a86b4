"""R's quantreg as a peer, in one R process that times each fit itself."""

import os
import select
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from bench.peers import EXACT, Array, Peer, Problem, slope_range

# The seconds that R is given, beyond a problem's time limit, to read it.
READING = 2.0


class Session:
    """A running `quantreg.R`, which ends when this process closes its input."""

    def __init__(self) -> None:
        self.seconds = np.nan
        self.start()

    def start(self) -> None:
        """Launch R, and wait for its greeting."""
        process = subprocess.Popen(
            ["Rscript", str(Path(__file__).with_suffix(".R"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        assert process.stdin and process.stdout
        self.process, self.requests, self.replies = process, process.stdin, process.stdout
        self.greeting = self.replies.readline()

    def solve(self, method: str, problem: Problem, tolerance: float) -> Array:
        """The coefficients, NaN if R gave up or was stopped."""
        low, high = slope_range(problem.loss)
        n, p = problem.X.shape
        # quantreg sums the check loss, and gives each penalty row half of its lambda.
        level, lam = high / (high - low), 2 * n * problem.shrinkage.l1 / (high - low)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "numbers")
            np.r_[problem.X.ravel(order="F"), problem.y].tofile(path)
            print(
                method, n, p, level, lam, tolerance, path, sep="\t", file=self.requests, flush=True
            )
            wait = problem.time_limit + READING
            if wait < np.inf and not select.select([self.replies], [], [], wait)[0]:
                self.process.kill()
                self.process.wait()
                self.start()
                self.seconds = problem.time_limit
                return np.full(p, np.nan)
            if not self.replies.readline():
                raise RuntimeError(f"R stopped during {method}")
            reply = np.fromfile(path)
        self.seconds = float(reply[0])
        return reply[1:]

    def peer(self, method: str) -> Peer:
        """One of quantreg's fitting functions; eps must stay below the level."""
        tolerances = EXACT if method == "rq.fit.br" else (0.1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
        solve = partial(self.solve, method)
        return Peer(
            f"R {method}", solve, (np.float64,), "F", False, tolerances, lambda: self.seconds
        )


@cache
def session() -> Session | None:
    """The one session, or None where R or quantreg is not installed."""
    started = Session() if shutil.which("Rscript") else None
    if started is None or not started.greeting:
        print("R's quantreg was not found, so the slower HiGHS stands in", file=sys.stderr)
        return None
    # Debian's default, the reference BLAS, makes quantreg several times slower than it can be.
    print(f"R's quantreg runs on {started.greeting.strip()}", file=sys.stderr)
    return started
