"""The whole description of a simulation."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from fastsim.errors import InputError
from fastsim.metrics import METRICS
from fastsim.study import limits
from fastsim.study.cell import DESCRIBED, AnyCell, Cell, Model
from fastsim.study.documents import Code, document_of, register_code, stored_fields
from fastsim.study.estimator import Estimator
from fastsim.study.functions import Data, Procedure
from fastsim.study.grid import axes_of, cells_of
from fastsim.study.identity import differences
from fastsim.study.parts import NUMBERS, Design, Noise, Signal
from fastsim.study.tables import read_toml, study_fields
from fastsim.study.values import Numbers, choice, flag, is_list, located, refusal, show

ENGINES = ("auto", "dense", "lazy")
RECORDS = ("coefficients", "trace")
TOP_NUMBERS = {
    "seed": Numbers(0, 2**63 - 1, whole=True),
    "replications": Numbers(1, limits.REPLICATIONS, whole=True),
    "tol": Numbers(1e-10, 0.1),
    "trace_length": Numbers(1, limits.TRACE_LENGTH, whole=True),
}
# The parameters of users' code become columns beside these, and beside the keys of the study.
_SUMMARY = (
    "replications prediction_error predicted floor mean mcse median verdict unconverged failed "
    "note reason q05 q25 q75 q95 relative_error lam_position converged trace iteration coefficient"
)
_COLUMNS = {"estimator", "replication", *METRICS, *_SUMMARY.split()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """Estimators to fit on `replications` draws from a model, at every point of its grids.

    The model is a `design`, a `signal` and a `noise` (or several, by name), or your own `data`. An
    estimator is an `Estimator`, a `Procedure`, a function of X and y, or an object with `fit`.

    `tol` is the relative accuracy of each replication's risk. `engine` is "auto", "dense" or
    "lazy". `record` may hold "trace", the risk after each of up to `trace_length` solver
    iterations, and "coefficients". In a `paired` study all the cells at one point of the model see
    the same X and y; otherwise each may draw its own X, which is quicker. Making a study checks all
    of it, and raises `InputError`.
    """

    design: Design | None = None
    noise: Noise | Mapping[str, Noise] | None = None
    estimators: Mapping[str, Any]
    signal: Signal | None = None
    data: Data | None = None
    seed: int = 0
    replications: int = 100
    engine: str = "auto"
    tol: float = 1e-5
    record: Iterable[str] = ()
    trace_length: int = 200
    paired: bool = True

    def __post_init__(self) -> None:
        self._check_model()
        records = self.record if is_list(self.record) else [self.record]
        vars(self).update(
            {key: numbers.one(key, getattr(self, key)) for key, numbers in TOP_NUMBERS.items()},
            engine=choice("engine", self.engine, ENGINES),
            paired=flag("paired", self.paired),
            record=tuple(sorted({choice("record", item, RECORDS) for item in records})),
            estimators=self._checked_estimators(),
        )
        self.code, self.cells  # noqa: B018 (some faults show only in a cell)

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read a study file."""
        path = Path(path)
        with located(path):
            return cls(**study_fields(read_toml(path), path.parent))

    @classmethod
    def from_data(cls, data: Mapping[str, Any], covariance: np.ndarray | None = None) -> Self:
        """Rebuild a study from its `to_data()` and its `covariance_array`."""
        fields, code = stored_fields(data, covariance)
        study = cls(**fields)
        vars(study)["code"] = code
        if changes := differences(data, study.to_data()):
            raise InputError(f"the study cannot be rebuilt: {'; '.join(changes)}")
        return study

    def to_data(self) -> dict[str, Any]:
        """The study as JSON data in the shape of a study file, the same however it was written.

        Digests stand for a covariance array and for the user's code.
        """
        return document_of(self)

    @property
    def methods(self) -> Mapping[str, Estimator | Procedure]:
        """The estimators, in order of name, with each of the user's own as a `Procedure`."""
        return self.estimators

    @property
    def noises(self) -> Mapping[str | None, Noise]:
        """The noises by name; a single one has the name None."""
        return {None: self.noise} if isinstance(self.noise, Noise) else {**(self.noise or {})}  # type: ignore[dict-item]

    @property
    def covariance_array(self) -> np.ndarray | None:
        """The matrix or eigenvalues that came from a file or an array, if any did."""
        return self.design.array if self.design else None

    @cached_property
    def code(self) -> Code:
        """The user's functions as they were when the study was made; empty if it has none."""
        return register_code(self)

    @cached_property
    def cells(self) -> tuple[AnyCell, ...]:
        """Every cell: estimators in order of name, each in C order over its `axes`."""
        return cells_of(self)

    @cached_property
    def plain_cells(self) -> dict[int, Cell]:
        """By index, the cells of a built-in model whose estimator is built in and fixed."""
        return {index: cell for index, cell in enumerate(self.cells) if isinstance(cell, Cell)}

    @property
    def notes(self) -> list[str]:
        """What the user should be told about settings that have no effect, or were adjusted."""
        notes, models = [], [cell.model for cell in self.cells if isinstance(cell.model, Model)]
        clipped = (cell.settings.get("winsorize") for cell in self.cells)
        if any(asked and each.law.tail_index >= 2 for asked, each in zip(clipped, models)):  # noqa: B905
            notes.append("winsorize = true clips nothing where the noise's tail index is 2 or more")
        if models and (repair := models[0].covariance.repair) > 1e-10:
            notes.append(
                "the covariance has negative eigenvalues within the rounding of its digits; they "
                f"were set to 0, which moved correlations by up to {repair:.2g}"
            )
        return notes

    def model_settings(self) -> list[dict[str, Any]]:
        """The keys that bear on the data, under each of the noises; a grid is a sorted tuple."""
        if not (self.design and self.signal):
            return [self.data.settings() if self.data else {}]
        common = self.design.settings() | self.signal.settings()
        return [
            common | ({} if name is None else {"noise": (name,)}) | noise.settings()
            for name, noise in self.noises.items()
        ]

    def axes(self, estimator: str) -> dict[str, tuple[Any, ...]]:
        """The estimator's swept keys, with their sorted values. Each noise may have its own."""
        return axes_of(self, estimator)

    def with_replications(self, replications: int) -> Self:
        """The same study, with another number of replications."""
        study = self.with_cells(self.cells)
        vars(study)["replications"] = TOP_NUMBERS["replications"].one("replications", replications)
        return study

    def with_cells(self, cells: Sequence[AnyCell]) -> Self:
        """The same study, with these cells standing for its own."""
        study = copy.copy(self)
        vars(study)["cells"] = tuple(cells)
        return study

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Study) and self.to_data() == other.to_data()

    def __getstate__(self) -> dict[str, Any]:
        # Cells hold decompositions that are quicker to redo than to send to a worker.
        return {key: value for key, value in vars(self).items() if not key.endswith("cells")}

    def _check_model(self) -> None:
        if self.data is not None:
            if not isinstance(self.data, Data):
                raise refusal("data", self.data, "a fastsim.Data(draw, …)")
            if given := [key for key in ("design", "signal", "noise") if getattr(self, key)]:
                raise InputError(f"give data or {given[0]}, not both: data is the whole model")
            _check_keys(self.data.settings(), _COLUMNS, f"the data {self.data.name}")
            return
        vars(self)["signal"] = Signal() if self.signal is None else self.signal
        for key, kind in (("design", Design), ("signal", Signal)):
            if not isinstance(getattr(self, key), kind):
                raise refusal(key, getattr(self, key), f"a {kind.__name__}")
        if not isinstance(self.noise, Noise):
            if not isinstance(self.noise, Mapping) or not self.noise:
                raise refusal("noise", self.noise, "a Noise, or one or more with a name each")
            for name, noise in self.noise.items():
                _check_name("a noise's name", name)
                if not isinstance(noise, Noise):
                    raise refusal(f"noise[{show(name)}]", noise, "a Noise")
            vars(self)["noise"] = dict(sorted(self.noise.items()))

    def _checked_estimators(self) -> dict[str, Estimator | Procedure]:
        if not isinstance(self.estimators, Mapping) or not self.estimators:
            raise refusal("estimators", self.estimators, "one or more estimators, each with a name")
        methods, taken = {}, _COLUMNS.union(*self.model_settings())
        for name, given in self.estimators.items():
            _check_name("an estimator's name", name)
            methods[name] = method = _method(name, given)
            if isinstance(method, Estimator):
                _check_formulas(method, taken)
            if self.data or isinstance(method, Procedure):
                own = method.settings().keys() - {"intercept"} if self.data else method.settings()
                _check_keys(own, taken | {"n", "p"}, f"the estimator {show(name)}")
        return dict(sorted(methods.items()))


def _method(name: str, given: Any) -> Estimator | Procedure:
    if isinstance(given, Estimator | Procedure):
        return given
    if not (callable(given) or hasattr(given, "fit")):
        kinds = "an Estimator, a Procedure, a function of X and y, or an object with fit and coef_"
        raise refusal(f"estimators[{show(name)}]", given, kinds)
    with located(f"estimator {show(name)}"):
        return Procedure(given)


def _check_formulas(estimator: Estimator, taken: set[str]) -> None:
    taken = taken | {*DESCRIBED, *NUMBERS, "criterion"}
    for kind, formula in (("penalty", estimator.penalty), ("loss", estimator.loss)):
        if formula is not None:
            _check_keys(formula.parameters, taken, f"the {kind} {type(formula).__name__}")
            taken |= {*formula.parameters}


def _check_keys(keys: Iterable[str], taken: set[str], owner: str) -> None:
    if clashes := taken.intersection(keys):
        raise InputError(
            f"{owner} has a parameter named {min(clashes)}, which means something else in this "
            "study; rename it"
        )


def _check_name(role: str, name: object) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise refusal(role, name, "printable text")
    if len(name) > limits.NAME_LENGTH:
        raise refusal(role, name, f"at most {limits.NAME_LENGTH} characters")
