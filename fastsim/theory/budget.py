"""The work that predictions may do. Planning a run reads this, so it imports no Numba.

Work is counted from the operations done and never timed, so a prediction is the same on a busy
machine. Its unit is about a second of one core.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

from fastsim.model.covariance import Diagonal
from fastsim.study import AnyCell, Cell

CELL_WORK = 4.0
"""What one cell may spend on precision when predictions are all that was asked for."""

# A run has a fixed allowance, and for each costly cell about the cost of drawing its X a
# hundred times. Rows beyond some number make neither a prediction nor a lazy fit much dearer.
_RUN_WORK = 0.8
_WORK_PER_ENTRY, _MOST_ROWS = 2e-7, 500
_CLOSED_FORM_WORK = {"ridge": 0.002, "lasso": 0.006}
# What a costly prediction without draws takes, and what a concave one adds to a run's allowance,
# since its fits are many lassos each.
_COSTLY_WORK, _CONCAVE_WORK = 0.1, 0.03

Advance = Callable[[int], object]
"""Told how many more cells are done, and told 0 now and then while one is under way."""
Watch = Callable[[int, str], AbstractContextManager[Advance]]
"""Shows the progress of so many cells being "predicted" or "tuned"."""


def unseen(cells: int) -> None:
    """The `Advance` that shows nothing."""


def unwatched(cells: int, verb: str) -> AbstractContextManager[Advance]:
    """The `Watch` that shows nothing."""
    return nullcontext(unseen)


class OverBudget(Exception):
    """A prediction could not be finished within its budget."""


@dataclass
class Budget:
    """One prediction's work. Draws for precision stop at `share`, and all work at `limit`."""

    share: float = CELL_WORK
    limit: float = math.inf
    advance: Advance = unseen
    spent: float = 0.0

    def charge(self, work: float) -> None:
        """Count some work; raises `OverBudget` past the limit."""
        self.spent += work
        self.advance(0)
        if self.spent > self.limit:
            raise OverBudget


class RunBudget:
    """Divides a run's work among its costly cells, in order; what one leaves goes to the rest."""

    def __init__(self, cells: Sequence[AnyCell]) -> None:
        costly = [cell for cell in cells if isinstance(cell, Cell) and _is_costly(cell)]
        self._waiting = len(costly)
        own = sum(
            _WORK_PER_ENTRY * min(cell.n, _MOST_ROWS) * cell.p + _CONCAVE_WORK * cell.is_concave
            for cell in costly
        )
        self.left = min(_RUN_WORK + own, CELL_WORK * len(costly))

    @contextmanager
    def budget_of(self, cell: AnyCell, advance: Advance) -> Iterator[Budget]:
        """The next cell's budget. To get a number at all, it may borrow from later cells."""
        if not (isinstance(cell, Cell) and _is_costly(cell)):
            yield Budget(advance=advance)
            return
        share = min(self.left / self._waiting, CELL_WORK)
        budget = Budget(share, max(1.5 * share, self.left / 4), advance)
        yield budget
        self.left -= budget.spent
        self._waiting -= 1


def is_sampled(cell: Cell) -> bool:
    """Whether the cell's penalty side is solved for draws, having no closed form."""
    separates = isinstance(cell.covariance, Diagonal) and cell.shrinkage.group_size == 1
    return cell.selects and not (separates or cell.is_concave)


def prediction_seconds(cells: Sequence[AnyCell]) -> float:
    """About how long a run's predictions take on one core, if the sampled ones use their budget."""
    plain = [cell for cell in cells if isinstance(cell, Cell)]
    wanted = sum(CELL_WORK if is_sampled(c) else _COSTLY_WORK for c in plain if _is_costly(c))
    return min(RunBudget(cells).left, wanted) + sum(
        _CLOSED_FORM_WORK["lasso" if c.selects else "ridge"] for c in plain if not _is_costly(c)
    )


def _is_costly(cell: Cell) -> bool:
    """Whether its prediction can take more than some milliseconds."""
    if cell.is_concave:
        return isinstance(cell.covariance, Diagonal)
    return is_sampled(cell) or cell.rows_df is not None
