"""Times all of `fastsim paper` against a tuned NumPy and SciPy script, on one thread.

The script's tolerances are the loosest that give every risk to 1e-4. It is timed on a few
replications and scaled up, it computes a cell that two figures share only once, and it neither
predicts, stores nor plots. A path of ridge fits over λ is then timed in the same way.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bench import contest, measure, sweep_script, tuning
from bench.draws import Drawer, generator
from bench.peers import Array
from bench.sweep_script import Draw
from fastsim.losses import Squared
from fastsim.paper.reproduce import STUDIES
from fastsim.penalties import Ridge
from fastsim.study import Cell, Estimator, Study

FLOOR = 33
RIDGE_PATH = Estimator(Squared(), Ridge(), lam=list(np.geomspace(1e-3, 100, 50)))


def families(studies: Sequence[Study]) -> dict[str, list[Cell]]:
    """Each estimator's distinct cells over all the figures, in order of noise scale."""
    found: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in (cell for study in studies for cell in study.cells):
        found[cell.estimator][f"{cell.scale:.9e} {cell.lam:.9e}"] = cell
    return {
        name: sorted(cells.values(), key=lambda cell: cell.scale) for name, cells in found.items()
    }


def tune_family(cells: Sequence[Cell], draws: Sequence[Draw]) -> tuning.Winner:
    """The fastest solver for a family, judged against a tight solve in float64."""
    covariance = cells[0].covariance.matrix()

    def risks(solver, data: Draw, tolerance: float) -> Array:
        errors = solver(cells, data, tolerance)
        return np.sum(errors @ covariance * errors, axis=1)

    def trial(data: Draw) -> tuning.Trial:
        exact = risks(solvers[0].solve, Draw.of(data.X.astype(float), data.noise), 1e-10)
        return tuning.Trial(data, lambda found: np.allclose(found, exact, contest.PEER_ACCURACY, 0))

    solvers = sweep_script.solvers_for(cells)
    trials = [trial(data) for data in draws]
    peers = [peer._replace(solve=partial(risks, peer.solve)) for peer in solvers]
    winner = tuning.fastest([tuning.Entrant(peer.name, peer, trials) for peer in peers])
    assert winner, f"the script cannot reach the accuracy for {cells[0].estimator}"
    return winner


def script_seconds(studies: Sequence[Study], draws: int) -> float:
    """Print what each part of the script costs a replication, and return the sum."""
    cells = families(studies)
    drawer = Drawer(studies[0].cells[0])
    total = measure.best_seconds(partial(sweep_script.draw, drawer, generator(0)))
    measure.print_header("part of the script", "cells", "ms a replication", "method")
    measure.print_row("draws", "", measure.figure(1e3 * total), "X and its Gram matrix, float32")
    data = [sweep_script.draw(drawer, generator(seed)) for seed in range(draws)]
    for name, family in cells.items():
        winner = tune_family(family, data)
        measure.print_row(name, len(family), measure.figure(1e3 * winner.seconds), winner)
        total += winner.seconds
    return total


def command_seconds() -> float:
    """How long `fastsim paper` takes in a new process, from imports to figures."""
    with tempfile.TemporaryDirectory() as directory:
        return measure.process_seconds("-m", "fastsim", "paper", "-o", directory, "--threads", "1")


def simulation_seconds(studies: Sequence[Study]) -> float:
    """How long all their replications take, without a store."""
    return sum(study.replications * contest.time_simulated(study, 0.5) for study in studies)


def print_job(name: str, ours: float, script: float, floor: float | None = None) -> None:
    """One row of the comparison."""
    ratio, bound = measure.against(script / ours, floor or 0)
    measure.print_row(
        name, measure.figure(ours), measure.figure(script), ratio, bound * bool(floor)
    )


def main() -> None:
    """Print the script's costs, and then the comparison."""
    options = measure.parser(__doc__)
    options.add_argument("--draws", type=int, default=3, help="replications of the script")
    arguments = measure.begin(options)
    studies = [Study.from_toml(path) for path in sorted(STUDIES.glob("*.toml"))]
    script = studies[0].replications * script_seconds(studies, arguments.draws)
    print()
    noise = replace(studies[0].noise, scale=1)
    path = replace(studies[0], noise=noise, estimators={"ridge path": RIDGE_PATH})
    path_script = path.replications * script_seconds([path], arguments.draws)
    loose = [replace(study, tol=contest.PEER_ACCURACY) for study in studies]
    print()
    measure.print_header("job", "fastsim, s", "script, s", "ratio", "floor")
    print_job("`fastsim paper`", command_seconds(), script, FLOOR)
    print_job("its simulation alone", simulation_seconds(studies), script)
    print_job("the same at 1e-4", simulation_seconds(loose), script)
    print_job("ridge at 50 values of λ", simulation_seconds([path]), path_script)


if __name__ == "__main__":
    main()
