"""The commands that reproduce and test the paper."""

from pathlib import Path

import click

from fastsim.cli import options


@click.command()
@options.output_option("DIR", "Where the figures, their stores and the table go.", "paper")
@click.option("--replications", type=options.Count(), help="Per cell.  [default: 500]")
@options.threads_option
def paper(output: Path, replications: int | None, threads: int | None) -> None:
    """Reproduce the paper's four figures at full size.

    Prints the paper's numbers beside the measured ones. The same command resumes.
    """
    from fastsim.analysis.tables import render
    from fastsim.paper.reproduce import reproduce

    click.echo(render(reproduce(output, replications, threads)))
    click.echo(f"Wrote the figures, their stores and this table to {output}.", err=True)


@click.command()
@options.output_option("DIR", "Where the figures and the findings go.", "audit")
def audit(output: Path) -> None:
    """Test each of the paper's claims against a measurement."""
    from fastsim.paper.audit import run_audit

    click.echo(run_audit(output))


COMMANDS = [paper, audit]
