"""Holds `data/examples/sparse.toml` against independent simulations, and times it beside R.

The lassos are compared in law with scikit-learn's and with R's glmnet, by a two-sample test on each
metric under each noise. R's time is that of a few replications, scaled up; it has no Huber SCAD.
"""

import dataclasses
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import fastsim
from bench import measure
from bench.path_peers import has_r_package
from tests import independent

FALSE_ALARM = 0.01
LASSOS = {"lasso, fixed": independent.fixed_lasso, "lasso": independent.cross_validated_lasso}


def in_r(replications: int, names: list[str], folder: Path) -> pd.DataFrame:
    """A row for each of `example.R`'s fits."""
    script, file = Path(__file__).with_suffix(".R"), folder / "fits.csv"
    subprocess.run(["Rscript", script, str(replications), file, *names], check=True)
    return pd.read_csv(file)


def print_agreement(replications: int, folder: Path) -> bool:
    """Returns whether every test passes."""
    study = fastsim.Study.from_toml(independent.STUDY)
    study = dataclasses.replace(study, estimators={name: study.methods[name] for name in LASSOS})
    results = fastsim.run(
        study, folder / "lassos.h5", replications=4 * replications, progress=False
    )
    others = {"scikit-learn": lambda: independent.simulate(LASSOS, replications, 2)}
    if has_r_package("glmnet"):
        others["R glmnet"] = lambda: in_r(replications, list(LASSOS), folder)
    measure.print_header("against", "tests", "least p-value", "threshold")
    agrees = True
    for name, simulate in others.items():
        found = independent.p_values(results.to_frame(), simulate()).values()
        measure.print_row(name, len(found), f"{min(found):.2g}", f"{FALSE_ALARM / len(found):.1g}")
        agrees &= min(found) > FALSE_ALARM / len(found)
    return agrees


def print_times(folder: Path) -> None:
    """From the command to LaTeX, on one thread."""
    study = fastsim.Study.from_toml(independent.STUDY)
    command = "-m", "fastsim", "run", str(independent.STUDY), "--threads", "1", "--table", "-o"
    measure.process_seconds(*command, str(folder / "warm.h5"), "--replications", "1")
    ours = measure.process_seconds(*command, str(folder / "all.h5"), "--format", "latex")
    names = [name for name in study.methods if name != "Huber SCAD"]
    theirs = in_r(2, names, folder).seconds.sum() * study.replications / 2
    print(f"\nfastsim {ours:.0f} s, R {theirs:,.0f} s: {measure.figure(theirs / ours)}×")


def main() -> None:
    """Exits with 1 if a test fails."""
    options = measure.parser(__doc__)
    options.add_argument("--replications", type=int, default=200, help="of each other simulation")
    options.add_argument("--only", choices=["agreement", "times"])
    arguments = measure.begin(options)
    with tempfile.TemporaryDirectory() as directory:
        agrees = arguments.only == "times" or print_agreement(
            arguments.replications, Path(directory)
        )
        if arguments.only != "agreement" and all(map(has_r_package, ("glmnet", "hqreg", "ncvreg"))):
            print_times(Path(directory))
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
