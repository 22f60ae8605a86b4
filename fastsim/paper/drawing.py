"""Draws figures in a second process while the next study is simulated.

Importing Matplotlib and drawing take seconds and hold the interpreter lock throughout, so a thread
would slow the simulation down.
"""

import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from fastsim.paper.sweep import Sweep


def drawing_process() -> ProcessPoolExecutor:
    """An executor for `draw`, which starts to import Matplotlib at once."""
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    executor.submit(_prepare)
    return executor


def draw(name: str, sweep: Sweep, directory: Path) -> None:
    """Write one figure as PNG and PDF."""
    from fastsim.analysis.plots.style import save_figure, styled
    from fastsim.paper.figures import FIGURES

    with styled():
        figure = FIGURES[name](sweep)
    save_figure(figure, directory / f"{name}.png")
    figure.set_layout_engine("none")  # The PDF reuses the layout just found for the PNG.
    save_figure(figure, directory / f"{name}.pdf")


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()  # Four figures leave too little garbage to be worth the search.
    import_module("fastsim.paper.figures")
    gc.freeze()


def _exit_with_parent() -> None:
    """An executor's worker would wait for ever if its parent were killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
