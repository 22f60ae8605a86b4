"""A block's results while its stages fill them in."""

from collections.abc import Mapping

import numpy as np

from fastsim.metrics import METRICS
from fastsim.store.block import Block
from fastsim.store.header import procedure_names
from fastsim.store.messages import KINDS, Message, blank_messages
from fastsim.study import Study
from fastsim.study.values import show


class Tally:
    """`values` holds every metric as [cell, replication, metric], and `extras` the other fields."""

    def __init__(self, study: Study, columns: Mapping[str, str], numbers: range) -> None:
        self._study, self._columns, self._numbers = study, columns, numbers
        shape = (len(study.cells), len(numbers))
        self.values = np.full((*shape, len(METRICS)), np.nan)
        self.seconds = np.zeros(len(study.cells))
        sizes: dict[str, tuple[int, ...]] = {name: () for name in columns if name not in METRICS}
        if "trace" in study.record:
            sizes["trace"] = sizes["trace_seconds"] = (study.trace_length,)
        if "coefficients" in study.record:
            sizes["coefficients"] = (max(cell.p for cell in study.cells),)
        self.extras = {name: np.full((*shape, *size), np.nan) for name, size in sizes.items()}
        for index, cell in study.plain_cells.items() if self.extras else ():
            for key, value in cell.chosen.items():
                self.extras[f"chosen_{key}"][index] = value
        self._messages: dict[tuple[str, str], Message] = {}

    def add_messages(self, index: int, replication: int, texts: Mapping[str, str]) -> None:
        """Keep each estimator's earliest message of each kind."""
        cell = self._study.cells[index]
        for kind, text in texts.items():
            at = ", ".join(f"{key} = {show(value)}" for key, value in cell.point.items())
            message = Message(replication, f"At {at}: {text}" if at else text)
            known = self._messages.setdefault((cell.estimator, kind), message)
            self._messages[cell.estimator, kind] = min(known, message, key=lambda each: each[0])

    def block(self) -> Block:
        """The finished results."""
        by_name = dict(zip(METRICS, np.moveaxis(self.values, -1, 0), strict=True))
        kept = (name for name in self._columns if name in METRICS)
        columns = {name: by_name[name].astype(self._columns[name]) for name in kept}
        names = procedure_names(self._study)
        messages = blank_messages(len(names))
        for (name, kind), message in self._messages.items():
            place = len(KINDS) * names.index(name) + KINDS.index(kind)
            messages[place] = np.frombuffer(message.encode(), np.uint8)
        return Block(self._numbers.start, columns | self.extras, self.seconds, messages)
