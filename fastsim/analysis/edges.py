"""Whether a rule often chooses the first or the last of its candidates."""

from collections.abc import Iterator

import numpy as np

from fastsim.analysis.measures import CHOSEN
from fastsim.store.reader import Store

# An edge is chosen often if it wins this share of the fits, and 1.5 times its even share.
OFTEN = 0.2
EDGE = "is often on the edge of its grid"


def candidates(store: Store, index: int, column: str) -> list[float]:
    """The values that a rule may put in a cell's column, if the study lists them."""
    table = store.study_data["estimators"][store.cells[index].estimator]
    grid = table.get(column.removeprefix(CHOSEN)) if column.startswith(CHOSEN) else None
    return grid if table.get("select") and isinstance(grid, list) else []


def edge_notes(store: Store, index: int) -> Iterator[str]:
    """A sentence for each edge of a grid on which the cell's choices often fall."""
    description = store.cells[index].description
    if not (description.get("select") and store.completed):
        return
    for column in store.metrics:
        if column == "lam_position":
            key, ends, bar = "lam", (1.0, 0.0), OFTEN
        elif len(grid := candidates(store, index, column)) > 1:
            key, ends = column.removeprefix(CHOSEN), (grid[0], grid[-1])
            bar = max(OFTEN, 1.5 / len(grid))
        else:
            continue
        chosen = store.read(column, index)
        for word, end in zip(("least", "largest"), ends, strict=True):
            if np.mean(chosen == end) > bar:
                empty = column == "lam_position" and end == 0 and description["l1"] > 0
                outcome = "which selects no variable" if empty else "so a wider grid may do better"
                yield f"The chosen {key} {EDGE}, at the {word} value, {outcome}."
