"""The commands that start from a store."""

from pathlib import Path
from typing import Any

import click

from fastsim.cli import options
from fastsim.cli.options import print_facts, read_results, warn
from fastsim.errors import InputError

REPLAYED_ARRAYS = ("X", "y", "beta", "center", "covariance", "coef", "intercept")


@click.command()
@options.store_argument
@options.metric_option
@options.format_option
def summary(store: Path, metric: str, format: str) -> None:
    """Print one row per cell, beside its prediction."""
    click.echo(read_results(store).summary_text(metric, format))


@click.command()
@options.store_argument
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help=f"{options.METRIC_HELP} May be repeated.  [default: prediction_error, l2_norm and, where "
    "variables are selected, the true and false positives]",
)
@options.format_option
def table(store: Path, metrics: tuple[str, ...], format: str) -> None:
    """Print a paper's table: estimators down, model points across."""
    click.echo(read_results(store).table_text(metrics, format))


@click.command()
@options.store_argument
@click.argument("a")
@click.argument("b")
@options.metric_option
@options.format_option
def compare(store: Path, a: str, b: str, metric: str, format: str) -> None:
    """Print the paired difference and ratio of estimators A and B."""
    click.echo(read_results(store).compare_text(a, b, metric, format))


@click.command()
@options.store_argument
@options.output_option("FILE", "A .png, .pdf or .svg file.")
@click.option(
    "--kind",
    type=options.one_of("risk", "ratio", "distribution", "heatmap", "winner", "trace", "timing"),
    default="risk",
    show_default=True,
    help="ratio is simulation over theory, winner the best estimator, and timing solver speed.",
)
@click.option("--x", metavar="KEY", help="The swept key along the horizontal axis.")
@click.option("--y", metavar="KEY", help="The swept key up a heatmap or a winner plot.")
@click.option(
    "--estimator",
    "estimators",
    metavar="NAME",
    multiple=True,
    help="May be repeated.  [default: all]",
)
@options.at_option
@options.plotted_metric_option
def plot(store: Path, output: Path, estimators: tuple[str, ...], **choices: Any) -> None:
    """Draw a figure."""
    results = read_results(store)
    results.plot(estimators=estimators or None, path=output, **choices)


@click.command()
@options.store_argument
@options.output_option("FILE.html", "The page, which needs no other file.")
@options.plotted_metric_option
def report(store: Path, output: Path, metric: str | None) -> None:
    """Write a web page of the model, plots, tables and provenance."""
    read_results(store).report(output, metric)


@click.command()
@options.store_argument
@options.output_option("FILE", "A .csv or .parquet file.")
def export(store: Path, output: Path) -> None:
    """Write one row per fit."""
    read_results(store).export(output)


@click.command()
@options.store_argument
@click.option("--estimator", metavar="NAME", required=True, help="The estimator's name.")
@click.option(
    "--replication", type=options.Count(0), metavar="I", required=True, help="Counting from 0."
)
@options.at_option
@options.output_option("FILE.npz", f"NumPy arrays: {', '.join(REPLAYED_ARRAYS)}.")
def replay(
    store: Path, estimator: str, replication: int, at: dict[str, list[str]], output: Path
) -> None:
    """Write the data and coefficients of one fit."""
    import numpy as np

    from fastsim import api
    from fastsim.files import file_format, replacing

    file_format(output, ("npz",))
    if repeated := [key for key, values in at.items() if len(values) > 1]:
        raise InputError(f"--at gives {repeated[0]} more than once, but a fit has one value of it")
    point = {key: value for key, (value,) in at.items()}
    with replacing(output) as file:
        fit = api.replay(store, estimator, replication, point)
        np.savez(file, **{name: getattr(fit, name) for name in REPLAYED_ARRAYS})


@click.command()
@click.argument("shards", metavar="SHARD...", type=options.PATH, nargs=-1, required=True)
@options.output_option("STORE", "The joined store.")
def merge(shards: tuple[Path, ...], output: Path) -> None:
    """Join the shards of one study into one store."""
    from fastsim import api

    warn(api.merge(shards, output).warnings)
    click.echo(f"Wrote {output}.", err=True)


@click.command()
@options.store_argument
def info(store: Path) -> None:
    """Print a store's study, progress and provenance."""
    from fastsim import api

    print_facts(api.info(store))


COMMANDS = [summary, table, compare, plot, report, export, replay, merge, info]
