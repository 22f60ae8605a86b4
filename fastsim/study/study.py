"""The whole description of a simulation."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from fastsim.errors import InputError
from fastsim.losses import LOSSES
from fastsim.metrics import METRICS
from fastsim.model.covariance import digest
from fastsim.study import limits
from fastsim.study.cell import Cell
from fastsim.study.grid import cells_of, swept
from fastsim.study.identity import (
    COVARIANCE_DIGEST,
    LOSS_FINGERPRINT,
    differences,
    loss_fingerprint,
)
from fastsim.study.parts import NUMBERS, Design, Estimator, Noise, Part, Signal
from fastsim.study.tables import TOP_KEYS, read_toml, study_fields
from fastsim.study.values import Numbers, choice, flag, is_list, located, refusal, show

ENGINES = ("auto", "dense", "lazy")
RECORDS = ("coefficients", "trace")
TOP_NUMBERS = {
    "seed": Numbers(0, 2**63 - 1, whole=True),
    "replications": Numbers(1, limits.REPLICATIONS, whole=True),
    "tol": Numbers(1e-10, 0.1),
    "trace_length": Numbers(1, limits.TRACE_LENGTH, whole=True),
}
# A loss's parameters become columns beside these, and beside the keys of the study itself.
COLUMNS = (
    "estimator replication replications prediction_error predicted floor mean mcse median verdict "
    "tail_index winsorized growth l1 l2 loss penalty center solver"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """Estimators to fit on `replications` draws from a model, at every point of its grids.

    `tol` is the relative accuracy of each replication's risk. `engine` is "auto", "dense" or
    "lazy". `record` may hold "trace", the risk after each of up to `trace_length` solver
    iterations, and "coefficients". In a `paired` study all the cells at one point of the model see
    the same X and y; otherwise each may draw its own X, which is quicker. Making a study checks all of it, and raises `InputError`.
    """

    design: Design
    noise: Noise
    estimators: Mapping[str, Estimator]
    signal: Signal = field(default_factory=Signal)
    seed: int = 0
    replications: int = 100
    engine: str = "auto"
    tol: float = 1e-5
    record: Iterable[str] = ()
    trace_length: int = 200
    paired: bool = True

    def __post_init__(self) -> None:
        for key, kind in (("design", Design), ("signal", Signal), ("noise", Noise)):
            if not isinstance(getattr(self, key), kind):
                raise refusal(key, getattr(self, key), f"a {kind.__name__}")
        records = self.record if is_list(self.record) else [self.record]
        vars(self).update(
            {key: numbers.one(key, getattr(self, key)) for key, numbers in TOP_NUMBERS.items()},
            engine=choice("engine", self.engine, ENGINES),
            paired=flag("paired", self.paired),
            record=tuple(sorted({choice("record", item, RECORDS) for item in records})),
            estimators=self._checked_estimators(),
        )
        self.cells  # noqa: B018 (some faults show only in a cell)

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read a study file."""
        path = Path(path)
        with located(path):
            return cls(**study_fields(read_toml(path), path.parent))

    @classmethod
    def from_data(cls, data: Mapping[str, Any], covariance: np.ndarray | None = None) -> Self:
        """Rebuild a study from its `to_data()` and its `covariance_array`."""
        document = copy.deepcopy(dict(data))
        if document["design"].pop(COVARIANCE_DIGEST, None):
            document["design"]["covariance"] = covariance
        if "path" in document["design"]:
            raise InputError("a stored study cannot refer to another file")
        for table in document["estimators"].values():
            if table.pop(LOSS_FINGERPRINT, None) and table["loss"] not in LOSSES:
                raise InputError(
                    f"the loss {show(table['loss'])} is not built in; call this from Python, "
                    "after defining its class"
                )
        study = cls(**study_fields(document, Path()))
        if changes := differences(data, study.to_data()):
            raise InputError(f"the study cannot be rebuilt: {'; '.join(changes)}")
        return study

    def to_data(self) -> dict[str, Any]:
        """The study as JSON data in the shape of a study file, the same however it was written.

        Digests stand for a covariance array and for the code of a user's loss.
        """
        data = {key: getattr(self, key) for key in TOP_KEYS} | {"record": list(self.record)}
        data |= {key: _table(getattr(self, key)) for key in ("design", "signal", "noise")}
        data["estimators"] = {name: _table(part) for name, part in self.estimators.items()}
        return data

    @property
    def covariance_array(self) -> np.ndarray | None:
        """The matrix or eigenvalues that came from a file or an array, if any did."""
        return self.design.array

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """Every cell: estimators in order of name, each in C order over its `axes`."""
        return cells_of(self)

    @property
    def notes(self) -> list[str]:
        """What the user should be told about settings that have no effect, or were adjusted."""
        notes = []
        if self.noise.winsorize and any(cell.law.tail_index >= 2 for cell in self.cells):
            notes.append("winsorize = true clips nothing where the noise's tail index is 2 or more")
        if (repair := self.cells[0].covariance.repair) > 1e-10:
            notes.append(
                "the covariance has negative eigenvalues within the rounding of its digits; they "
                f"were set to 0, which moved correlations by up to {repair:.2g}"
            )
        return notes

    def model_settings(self) -> dict[str, Any]:
        """The keys of the design, the signal and the noise."""
        return self.design.settings() | self.signal.settings() | self.noise.settings()

    def settings(self, estimator: str) -> dict[str, Any]:
        """Every key that bears on the estimator's cells; a grid is a sorted tuple."""
        return self.model_settings() | self.estimators[estimator].settings()

    def axes(self, estimator: str) -> dict[str, tuple[Any, ...]]:
        """The estimator's swept keys, with their sorted values."""
        return swept(self.settings(estimator))

    def with_replications(self, replications: int) -> Self:
        """The same study, with another number of replications."""
        count = TOP_NUMBERS["replications"].one("replications", replications)
        study = copy.copy(self)
        vars(study).update(replications=count, cells=self.cells)
        return study

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Study) and self.to_data() == other.to_data()

    def __getstate__(self) -> dict[str, Any]:
        # Cells hold decompositions that are quicker to redo than to send to a worker.
        return {key: value for key, value in vars(self).items() if key != "cells"}

    def _checked_estimators(self) -> dict[str, Estimator]:
        if not isinstance(self.estimators, Mapping) or not self.estimators:
            raise refusal("estimators", self.estimators, "one or more estimators, each with a name")
        for name, estimator in self.estimators.items():
            _check_name(name)
            if not isinstance(estimator, Estimator):
                raise refusal(f"estimators[{show(name)}]", estimator, "an Estimator")
            self._check_parameter_names(estimator)
        return dict(sorted(self.estimators.items()))

    def _check_parameter_names(self, estimator: Estimator) -> None:
        taken = {*COLUMNS.split(), *METRICS, *NUMBERS, *self.model_settings()}
        taken |= {*(estimator.penalty.parameters if estimator.penalty else ())}
        if clashes := taken & {*estimator.loss.parameters}:
            raise InputError(
                f"the loss {type(estimator.loss).__name__} has a parameter named {min(clashes)}, "
                "which means something else in this study; rename it"
            )


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise refusal("an estimator's name", name, "printable text")
    if len(name) > limits.NAME_LENGTH:
        raise refusal("an estimator's name", name, f"at most {limits.NAME_LENGTH} characters")


def _table(part: Part) -> dict[str, Any]:
    table = part.settings() | {key: list(grid) for key, grid in swept(part.settings()).items()}
    if isinstance(part, Design) and part.array is not None:
        table[COVARIANCE_DIGEST] = digest(part.array)
    if isinstance(part, Estimator) and not part.loss.is_built_in():
        table[LOSS_FINGERPRINT] = loss_fingerprint(part.loss)
    return table
