"""Control over when Ctrl-C and SIGTERM take effect."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Deliver either signal only after the body: h5py swallows an exception raised within it."""
    received: list[int] = []
    try:
        with _handled_by(lambda number, _: received.append(number), SIGNALS):
            yield
    finally:
        for number in received[:1]:
            signal.raise_signal(number)


@contextmanager
def interrupts_recovered() -> Iterator[None]:
    """Raise again a KeyboardInterrupt that a callback from C swallows, as LLVM's do."""
    repeats: list[threading.Timer] = []
    report = sys.unraisablehook

    def recover(swallowed: Any) -> None:
        if swallowed.exc_type is not KeyboardInterrupt:
            return report(swallowed)
        repeats.append(threading.Timer(0.05, _thread.interrupt_main))
        return repeats[-1].start()

    sys.unraisablehook = recover
    try:
        yield
    finally:
        sys.unraisablehook = report
        if repeats:
            repeats[-1].cancel()
            raise KeyboardInterrupt from None  # in place of any failure that the loss has caused


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Make SIGTERM raise KeyboardInterrupt, unless the program has its own use for the signal."""
    owner = os.getpid()

    def interrupt(number: int, frame: object) -> None:
        if os.getpid() == owner:
            raise KeyboardInterrupt
        os._exit(128 + number)  # A forked worker inherits this handler, and must still die.

    unclaimed = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    with _handled_by(interrupt, (signal.SIGTERM,) if unclaimed else ()):
        yield


@contextmanager
def _handled_by(handler: Callable[..., Any], numbers: tuple[int, ...]) -> Iterator[None]:
    # Only the main thread receives signals, and a handler set from C cannot be put back.
    in_main_thread = threading.current_thread() is threading.main_thread()
    movable = [each for each in numbers if in_main_thread and signal.getsignal(each) is not None]
    previous = {number: signal.signal(number, handler) for number in movable}
    try:
        yield
    finally:
        for number, original in previous.items():
            signal.signal(number, original)
