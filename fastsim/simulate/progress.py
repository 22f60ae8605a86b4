"""The progress bar and the messages of a run, all on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tqdm import tqdm

BAR = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} replications [{elapsed}, {remaining} left]"
# A batch job's log gets a line now and then rather than ten redraws a second.
SECONDS_BETWEEN_DRAWS = {"terminal": 0.1, "log": 10.0}


class Progress(NamedTuple):
    """Tells the user what is happening, if `shown`."""

    shown: bool

    def say(self, message: str) -> None:
        """Print one line, above the bar if there is one."""
        if self.shown:
            tqdm.write(message, file=sys.stderr)

    @contextmanager
    def bar(self, done: int, total: int) -> Iterator[Callable[[int], object]]:
        """A bar with the time left, as a function that advances it by some replications."""
        if not self.shown:
            yield lambda count: None
            return
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        interval = SECONDS_BETWEEN_DRAWS["terminal" if watched else "log"]
        with tqdm(
            initial=done, total=total, bar_format=BAR, mininterval=interval, miniters=0, smoothing=0
        ) as bar:
            yield bar.update
