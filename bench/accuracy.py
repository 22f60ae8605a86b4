"""Holds fits from the corners of the documented limits against the certified oracle.

Each number gives one study, whose fits are replayed, and one awkward array for `fit`. They are the
same in every run, so `--first i --count 1` repeats a failure. A risk that seems to miss `tol`, or
that the oracle cannot certify, is judged again in extended precision. Exits with 1 if a converged
fit misses, or if one fit in a thousand is unconverged.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

import fastsim
from bench import contest, corners, measure
from tests import awkward, oracles, replays

FIT_TOL = 1e-9
FAILURES = (oracles.UncertifiedError, np.linalg.LinAlgError, ValueError)


class Verdict(NamedTuple):
    """One fit of a `kind`. Its `error` is a share of its tolerance, or NaN if uncertified."""

    kind: str
    converged: bool
    error: float


def study_verdicts(number: int, largest: int, replications: int) -> Iterator[Verdict]:
    """Each replayed fit of one study, with any failure described on standard error."""
    study = corners.random_study(number, largest)
    simulator = contest.compiled(study)
    for (index, cell), replication in product(enumerate(study.cells), range(replications)):
        replay, error = simulator.replay(index, replication), np.nan
        for precision in (np.float64, np.longdouble):
            try:
                exact = replays.exact_risk(cell, replay, precision)
            except FAILURES:
                continue
            if (error := abs(replay.risk - exact) / (exact or 1.0) / study.tol) <= 1:
                break
        if replay.status or not error <= 1:
            print(
                f"study {number}.{index}.{replication}: {replay.status.label}, {error:.2g} tol; "
                f"{cell.n} × {cell.p}, {repr(cell.covariance)[:14]}, {cell.loss}, {cell.penalty}, "
                f"λ {cell.lam:.2g}, scale {cell.scale:g}, norm {cell.settings['norm']:g}, "
                f"{'intercept, ' * cell.intercept}{cell.solver} "
                f"({' '.join(simulator.plan.routes[index][:2])})",
                file=sys.stderr,
            )
        yield Verdict(cell.estimator, not replay.status, error)


def array_verdict(number: int, largest: int) -> Verdict:
    """One `fit`, judged by its objective."""
    kind, arguments = corners.random_arrays(number, largest)
    fit = fastsim.fit(**arguments)
    arguments = {key: arguments[key] for key in arguments.keys() - {"select", "folds"}} | fit.chosen
    try:
        error = awkward.excess(fit, **arguments) / FIT_TOL
    except FAILURES:
        error = np.nan
    if not (fit.converged and error <= 1):
        shown = {key: arguments.get(key) for key in ("loss", "penalty", "lam", "intercept")}
        print(
            f"arrays {number}: {fit.status}, {error:.2g} tol; {kind} {arguments['X'].shape}, "
            f"{', '.join(map(str, shown.values()))}, {arguments['solver']} ({fit.solver})",
            file=sys.stderr,
        )
    return Verdict(f"fit: {kind.replace('_', ' ')}", fit.converged, error)


def print_row(name: str, fits: list[Verdict]) -> bool:
    """Returns whether the fits meet the aim."""
    errors = np.array([fit.error for fit in fits if fit.converged])
    unconverged, outside = len(fits) - len(errors), np.sum(errors > 1)
    worst = f"{np.nanmax(errors, initial=0):.2g}"
    measure.print_row(name, len(fits), unconverged, outside, worst, np.isnan(errors).sum())
    return not outside and unconverged < 0.001 * len(fits)


def main() -> None:
    """Print a row for each pair of loss and penalty, and for each kind of array."""
    options = measure.parser(__doc__)
    options.add_argument("--count", type=int, default=10_000)
    options.add_argument("--first", type=int, default=0, help="the first number")
    options.add_argument("--replications", type=int, default=2)
    options.add_argument("--largest", type=int, default=160, help="the most rows or columns")
    options.add_argument("--only", choices=["studies", "arrays"])
    arguments = measure.begin(options)
    warnings.simplefilter("ignore")
    verdicts = defaultdict(list)
    for done, number in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
        found = []
        if arguments.only != "arrays":
            found += study_verdicts(number, arguments.largest, arguments.replications)
        if arguments.only != "studies":
            found.append(array_verdict(number, arguments.largest // 2))
        for verdict in found:
            verdicts[verdict.kind].append(verdict)
        if done % 500 == 0:
            print(f"{sum(map(len, verdicts.values())):,} fits so far", file=sys.stderr)
    measure.print_header(
        "kind", "fits", "unconverged", "converged but outside tol", "worst / tol", "uncertified"
    )
    for name in sorted(verdicts):
        print_row(name, verdicts[name])
    sys.exit(not print_row("all", [fit for fits in verdicts.values() for fit in fits]))


if __name__ == "__main__":
    main()
