"""Everything in a store that is known before the first fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastsim.metrics import metrics_of
from fastsim.store.layout import Layout, Shard
from fastsim.store.messages import KINDS
from fastsim.store.provenance import describe_environment
from fastsim.study import Estimator, Model, Procedure, Study


class StoredCell(NamedTuple):
    """One estimator at one point of its grid, as plain data."""

    estimator: str
    point: dict[str, Any]
    description: dict[str, Any]
    prediction: dict[str, Any]
    route: dict[str, Any]
    signal: int = 0  # its place in `Header.signals`, or −1 under the user's own data


class StoredSignal(NamedTuple):
    """The true coefficients β* and the prior β₀."""

    beta: np.ndarray
    prior: np.ndarray


@dataclass(frozen=True)
class Header:
    """The study, its cells and where they came from."""

    study_data: dict[str, Any]
    cells: list[StoredCell]
    axes: dict[str, dict[str, list[Any]]]  # estimator -> swept key -> sorted values
    signals: list[StoredSignal] = field(default_factory=list)
    covariance: np.ndarray | None = None  # where the study gave one as a file or an array
    draws_version: int = 0
    provenance: dict[str, str] = field(default_factory=describe_environment)


def study_header(
    study: Study, predictions: Sequence[Any], routes: Sequence[Any], draws_version: int
) -> Header:
    """The header of a study, given a prediction and a route (named tuples) for each cell."""
    signals, places = study_signals(study)
    cells = [
        StoredCell(
            cell.estimator, cell.point, cell.describe(), found._asdict(), route._asdict(), place
        )
        for cell, found, route, place in zip(study.cells, predictions, routes, places, strict=True)
    ]
    names = dict.fromkeys(cell.estimator for cell in cells)
    axes = {name: {key: list(grid) for key, grid in study.axes(name).items()} for name in names}
    return Header(study.to_data(), cells, axes, signals, study.covariance_array, draws_version)


def study_signals(study: Study) -> tuple[list[StoredSignal], list[int]]:
    """The study's distinct signals, and the place of each cell's among them."""
    signals: list[StoredSignal] = []
    places: dict[int | None, int] = {None: -1}
    # Cells share equal arrays.
    keys = [id(cell.model.prior) if isinstance(cell.model, Model) else None for cell in study.cells]
    for key, cell in zip(keys, study.cells, strict=True):
        if key not in places and isinstance(cell.model, Model):
            places[key] = len(signals)
            signals.append(StoredSignal(cell.model.beta, cell.model.prior))
    return signals, [places[key] for key in keys]


def study_layout(study: Study, block_size: int, shard: Shard) -> Layout:
    """The array sizes that a study needs."""
    trace_length = study.trace_length if "trace" in study.record else 0
    widest = max(cell.p for cell in study.cells) if "coefficients" in study.record else 0
    sizes = len(study.cells), study.replications, block_size
    messages = len(KINDS) * len(procedure_names(study))
    return Layout(*sizes, study_columns(study), trace_length, widest, shard, messages)


def study_columns(study: Study) -> dict[str, str]:
    """The type of each column that applies to the study."""
    built_in = (each for each in study.methods.values() if isinstance(each, Estimator))
    columns = {name: "<f8" for method in built_in for name in method.choice_columns}
    # These two come last, so that a reader who ignores checksums sees a risk only beside the rest.
    metrics = sorted(metrics_of(study.cells), key=lambda each: each.name in ("risk", "status"))
    return columns | {each.name: each.dtype for each in metrics}


def procedure_names(study: Study) -> list[str]:
    """The user's own estimators, in the order of their messages."""
    return [name for name, method in study.methods.items() if isinstance(method, Procedure)]
