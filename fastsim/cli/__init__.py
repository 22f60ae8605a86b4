"""The `fastsim` command. Each subcommand imports what it needs only when it runs."""

import errno
import sys
import warnings
from typing import Any

import click

from fastsim.cli import paper, stores, studies
from fastsim.cli.options import warn
from fastsim.errors import FastsimError, InputError
from fastsim.version import __version__

INTERRUPTED = 130


class BadInput(click.ClickException):
    """A message, and the exit status that click gives to a wrong option."""

    exit_code = 2


class Commands(click.Group):
    """Turns the failures that a user can act on into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: warn([str(message)])
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # The reader has gone, as `head` does; click leaves quietly.
        except InputError as error:
            raise BadInput(str(error)) from None
        except (FastsimError, OSError) as error:
            if _is_closed_pipe(error):
                raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"out of memory. {error}") from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet


def _is_closed_pipe(error: Exception) -> bool:
    """Windows calls a write to a closed pipe an invalid argument."""
    invalid = isinstance(error, OSError) and (error.errno, error.filename) == (errno.EINVAL, None)
    return invalid and sys.platform == "win32" and not sys.stdout.isatty()


@click.group(
    cls=Commands,
    commands=[*studies.COMMANDS, *stores.COMMANDS, *paper.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="fastsim")
def main() -> None:
    """Simulate high-dimensional regression under heavy-tailed noise, beside its theory.

    Start with `fastsim init`, or reproduce the paper with `fastsim paper`.

    Exit status: 0 done, 2 bad input, 1 any other failure, 130 interrupted.
    """
