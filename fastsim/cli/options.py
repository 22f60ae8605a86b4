"""Arguments, options and output that several commands share."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fastsim.analysis.results import Results
    from fastsim.study import Study

# The library explains a missing or unreadable file better than click would.
PATH = click.Path(path_type=Path, readable=False)


class Count(click.ParamType):
    """A whole number, which may be written 1000000, 1_000_000 or 1e6."""

    name = "N"

    def __init__(self, least: int = 1) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number = click.FLOAT.convert(value, param, ctx)
        if not (number.is_integer() and number >= self.least):
            self.fail(f"{value} is not a whole number from {self.least} up.", param, ctx)
        return int(number)


def one_of(*words: str) -> click.Choice[str]:
    """A choice of words, in any letter case."""
    return click.Choice(words, case_sensitive=False)


def output_option(metavar: str, help: str, default: str | None = None) -> Callable[..., Any]:
    """`-o`, which is required unless it has a default."""
    presence: dict[str, Any] = {"default": default, "show_default": True}
    if default is None:
        presence = {"required": True}
    return click.option("-o", "--output", type=PATH, metavar=metavar, help=help, **presence)


def _settings(_: click.Context, __: click.Parameter, items: Iterable[str]) -> dict[str, list[str]]:
    """The values that each key was given."""
    settings: dict[str, list[str]] = {}
    for item in items:
        key, _equals, value = (part.strip() for part in item.partition("="))
        if not (key and value):
            raise click.BadParameter(f"{item!r} is not KEY=VALUE, such as scale=10.")
        settings.setdefault(key, []).append(value)
    return settings


study_argument = click.argument("study", type=PATH)
store_argument = click.argument("store", type=PATH)
format_option = click.option(
    "--format",
    type=one_of("table", "csv", "json", "latex"),
    default="table",
    show_default=True,
    help="csv and json hold every column, at full precision.",
)
METRIC_HELP = (
    "With e the error in the coefficients and S the covariance: risk (e'Se/p), prediction_error "
    "(e'Se), l2_error (e'e), l2_norm, l1_error, true_positives, false_positives, intercept, "
    "backward_error, iterations, lam_position, or chosen_lam and the like."
)
metric_option = click.option(
    "--metric", metavar="NAME", default="risk", show_default=True, help=METRIC_HELP
)
plotted_metric_option = click.option(
    "--metric",
    metavar="NAME",
    help=f"{METRIC_HELP}  [default: risk, or prediction_error in a plot along which p varies]",
)
at_option = click.option(
    "--at",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_settings,
    help="Fix a swept key. May be repeated.",
)
replications_option = click.option(
    "--replications", type=Count(), help="In place of the study's number; more extends a store."
)
threads_option = click.option(
    "--threads", type=Count(), help="Worker threads.  [default: every core that may be used]"
)


def warn(messages: Iterable[str]) -> None:
    """Print to standard error, which keeps standard output for results."""
    for message in messages:
        click.echo(f"Warning: {message}", err=True)


def print_facts(facts: Mapping[str, str], *, err: bool = False) -> None:
    """Print labelled texts in two columns."""
    width = max(map(len, facts)) + 2
    for label, text in facts.items():
        click.echo(label.ljust(width) + text.replace("\n", "\n" + " " * width), err=err)


def read_study(path: Path) -> Study:
    """Read a study file, and pass on its notes."""
    from fastsim.study import Study

    study = Study.from_toml(path)
    warn(study.notes)
    return study


def read_results(path: Path) -> Results:
    """Open a store, and pass on its warnings."""
    from fastsim.api import load

    results = load(path)
    warn(results.warnings)
    return results
