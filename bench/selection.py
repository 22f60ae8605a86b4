"""How near `cv` and `loo` come to the oracle, for Huber's loss with k in (0.7, 1.5, 4).

Each entry is a rule's mean eᵀΣe over the oracle's, on the default values of λ and the same data
sets. Σ is AR(1) with ρ = 0.5. The lasso has β = (3, 1.5, 0, 0, 2, 0, …), and the ridge a dense β of
the same length. Exits with 1 if a ratio is above 1.4 or a fit is unconverged.
"""

import sys

import numpy as np

import fastsim
from bench import contest, measure
from fastsim import Design, Estimator, Huber, Noise, Signal, StudentT, Study

LIMIT = 1.4
SIZES = ["100x400", "200x1000", "300x150", "2000x1000"]
# At each size. The errors of a ridge, and of a larger design, vary less.
REPLICATIONS = {"lasso": (200, 100, 100, 20), "ridge": (40, 20, 40, 3)}
NOISES = {"Gaussian": fastsim.Gaussian(), "t(1.5)": StudentT(1.5), "Cauchy": StudentT(1)}
PENALTIES = {
    "lasso": (fastsim.Lasso(), Signal(beta=[3, 1.5, 0, 0, 2])),
    "ridge": (fastsim.Ridge(), Signal(density=1, norm=3.9)),
}


def ratios(name: str, size: str, law: object, count: int) -> tuple[np.ndarray, int]:
    """Those of `cv` and `loo`, and the count of unconverged fits."""
    (penalty, signal), (n, p) = PENALTIES[name], map(int, size.split("x"))
    rules = {
        rule: Estimator(Huber([0.7, 1.5, 4]), penalty, select=rule)
        for rule in ("cv", "loo", "oracle")
    }
    design = Design(n, p, covariance="ar1", rho=0.5)
    study = Study(design=design, signal=signal, noise=Noise(law), estimators=rules, seed=14)
    columns = contest.compiled(study).run(0, count).columns
    means = columns["risk"].mean(axis=1)
    return means[:2] / means[2], np.count_nonzero(columns["status"])


def main() -> None:
    """Print a row for each penalty and size."""
    options = measure.parser(__doc__)
    options.add_argument("--penalty", nargs="+", choices=PENALTIES, default=list(PENALTIES))
    options.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    options.add_argument("--replications", type=int, help="in place of each size's own")
    arguments = measure.begin(options)
    titles = (f"{noise}: cv, loo" for noise in NOISES)
    measure.print_header("penalty", "size", "replications", *titles, "unconverged")
    missed = False
    for name in arguments.penalty:
        for size in arguments.size:
            count = arguments.replications or REPLICATIONS[name][SIZES.index(size)]
            found, unconverged = zip(
                *(ratios(name, size, law, count) for law in NOISES.values()), strict=True
            )
            entries = (f"{cv:.2f}, {loo:.2f}" for cv, loo in found)
            measure.print_row(name, size.replace("x", " × "), count, *entries, sum(unconverged))
            missed |= np.max(found) > LIMIT or any(unconverged)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
