"""The commands that start from a study file."""

import shlex
from pathlib import Path
from typing import Any

import click

from fastsim.cli import options
from fastsim.cli.options import print_facts, read_study, warn
from fastsim.errors import InputError


@click.command()
@click.argument("study", type=options.PATH, default="study.toml")
def init(study: Path) -> None:
    """Write a commented study file that runs as it is.

    STUDY is study.toml by default. An existing file is never replaced.
    """
    from fastsim.files import replacing

    if study.exists():
        raise InputError(f"{study} already exists; choose another name, or remove it first")
    with replacing(study) as file:
        file.write(Path(__file__).with_name("template.toml").read_bytes())
    command = shlex.join(["fastsim", "run", str(study), "-o", str(study.with_suffix(".h5"))])
    click.echo(f"Wrote {study}. Run it with: {command}", err=True)


@click.command()
@options.study_argument
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="STORE",
    help="The HDF5 file of results. It is resumed if it exists.  [required, but for a dry run]",
)
@options.replications_option
@options.threads_option
@click.option(
    "--target-mcse",
    type=float,
    metavar="REL",
    help="Stop once every cell's mean has this relative standard error.",
)
@click.option("--shard", metavar="I/N", help="Run part I of N, counting from 0; see merge.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its cost, and write nothing.")
@click.option("--quiet", "-q", is_flag=True, help="Show no progress bar.")
@click.option("--table", is_flag=True, help="Print a paper's table in place of the summary.")
@options.format_option
def run(
    study: Path,
    output: Path | None,
    scheduler: str | None,
    dry_run: bool,
    quiet: bool,
    table: bool,
    format: str,
    **extent: Any,
) -> None:
    """Simulate a study and print its summary.

    The same command resumes an interrupted run, and a larger --replications extends a finished one.
    """
    from fastsim import api
    from fastsim.analysis.prose import store_warnings
    from fastsim.analysis.tables import render

    if dry_run:
        plan = api.dry_run(read_study(study), output, **extent)
        click.echo(render(plan.rows, format) + "\n")
        print_facts(plan.facts, err=format != "table")
        plan.check()
        return
    if output is None:
        raise click.MissingParameter(param_hint="'-o' / '--output'", param_type="option")
    results = api.run(read_study(study), output, scheduler=scheduler, progress=not quiet, **extent)
    warn(store_warnings(results.store))
    click.echo(results.table_text(None, format) if table else results.summary_text("risk", format))


@click.command()
@options.study_argument
@click.option(
    "--metric",
    type=options.one_of("risk", "prediction_error", "l2_error"),
    default="risk",
    show_default=True,
    help="With e the error in the coefficients: e'Se/p, e'Se or e'e, where S is the covariance.",
)
@options.format_option
def predict(study: Path, metric: str, format: str) -> None:
    """Print each cell's predicted risk, without simulating."""
    from fastsim.analysis.tables import render
    from fastsim.simulate.progress import Progress
    from fastsim.theory.predict import prediction_rows

    click.echo(render(prediction_rows(read_study(study), metric, Progress(True).theory), format))


@click.command()
@options.study_argument
@click.option(
    "--over",
    type=options.one_of("k", "lam"),
    multiple=True,
    default=("k", "lam"),
    help="What to tune. May be repeated.  [default: both]",
)
@options.format_option
def tune(study: Path, over: tuple[str, ...], format: str) -> None:
    """Find the Huber k and the penalty with the least predicted risk."""
    from fastsim.analysis.tables import render
    from fastsim.simulate.progress import Progress
    from fastsim.theory import tune as tuning

    click.echo(render(tuning.tune(read_study(study), over, Progress(True).theory), format))


COMMANDS = [init, predict, tune, run]
