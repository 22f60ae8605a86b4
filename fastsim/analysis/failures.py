"""What the user's own estimators raised, and what they warned of."""

import numpy as np

from fastsim.analysis.escaping import printable
from fastsim.analysis.samples import CellSample, sentence
from fastsim.analysis.selection import estimator_cells
from fastsim.status import Status
from fastsim.store.reader import Store


def passed_on(store: Store) -> list[str]:
    """Each estimator's count of failed fits with its first traceback, and its first warning."""
    failures = [
        f"{name} failed in {_failed_fits(store, name)} fits, first in replication "
        f"{message.replication:,}:\n{_lines(message.text)}"
        for name, message in store.messages("failure").items()
    ]
    return failures + [
        f"{name} gave a warning, first in replication {message.replication:,}: "
        f"{_lines(message.text)}"
        for name, message in store.messages("warning").items()
    ]


def failure_note(sample: CellSample) -> str:
    """For a cell with failed fits, the last line of its estimator's first traceback."""
    name = sample.cell.estimator
    message = sample.store.messages("failure").get(name) if sample.failed.any() else None
    if message is None:
        return ""
    cause = message.text.strip().rpartition("\n")[2]
    return sentence(f"the first failure of {name} was: {cause}")


def _failed_fits(store: Store, name: str) -> str:
    cells = estimator_cells(store, name)
    failed = sum(np.count_nonzero(store.read("status", i) == Status.FAILED.value) for i in cells)
    return f"{failed:,} of {len(cells) * store.completed:,}"


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.rstrip().split("\n")))
