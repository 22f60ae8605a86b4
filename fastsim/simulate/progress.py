"""The progress bar and the messages of a run, all on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from tqdm import tqdm

BAR = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} {unit} [{elapsed}, {remaining} left]"
# A batch job's log gets a line now and then rather than ten redraws a second.
SECONDS_BETWEEN_DRAWS = {"terminal": 0.1, "log": 10.0}
# Most predictions are over before anyone would miss a bar.
SECONDS_BEFORE_THEORY_SHOWS = 2.0


class Progress(NamedTuple):
    """Tells the user what is happening, if `shown`."""

    shown: bool

    def say(self, message: str) -> None:
        """Print one line, above the bar if there is one."""
        if self.shown:
            tqdm.write(message, file=sys.stderr)

    @contextmanager
    def bar(
        self, done: int, total: int, unit: str = "replications", delay: float = 0.0
    ) -> Iterator[Callable[[int], object]]:
        """A bar with the time left, as a function that advances it; it shows after `delay`."""
        if not self.shown:
            yield lambda count: None
            return
        interval = SECONDS_BETWEEN_DRAWS["terminal" if _is_watched() else "log"]
        with tqdm(
            initial=done,
            total=total,
            unit=unit,
            delay=delay,
            bar_format=BAR,
            mininterval=interval,
            miniters=0,
            smoothing=0,
        ) as bar:
            yield bar.update

    @contextmanager
    def counter(self, message: str, unit: str) -> Iterator[Callable[[], None]]:
        """A function that says the message when first called, and shows a count of its calls."""
        counts: list[tqdm] = []

        def count() -> None:
            if not counts:
                self.say(message)
                shape, hidden = "{n:,} {unit} [{elapsed}]", not (self.shown and _is_watched())
                counts.append(tqdm(unit=unit, bar_format=shape, leave=False, disable=hidden))
            counts[0].update()

        try:
            yield count
        finally:
            for each in counts:
                each.close()

    def theory(self, cells: int, verb: str) -> AbstractContextManager[Callable[[int], object]]:
        """A bar over cells being "predicted" or "tuned", which shows only if that takes long."""
        return self.bar(0, cells, f"cells {verb}", SECONDS_BEFORE_THEORY_SHOWS)


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules
