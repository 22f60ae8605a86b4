"""Everything in a store that is known before the first fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastsim.store.layout import Layout, Shard
from fastsim.store.provenance import describe_environment

if TYPE_CHECKING:
    from fastsim.study import Study


class StoredCell(NamedTuple):
    """One estimator at one point of its grid, as plain data."""

    estimator: str
    point: dict[str, Any]
    description: dict[str, Any]
    prediction: dict[str, Any]
    route: dict[str, Any]


@dataclass(frozen=True)
class Header:
    """The study, its cells and where they came from."""

    study_data: dict[str, Any]
    cells: list[StoredCell]
    axes: dict[str, dict[str, list[Any]]]  # estimator -> swept key -> sorted values
    signals: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # p -> β*, β₀
    draws_version: int = 0
    provenance: dict[str, str] = field(default_factory=describe_environment)


def study_header(
    study: "Study", predictions: Sequence[Any], routes: Sequence[Any], draws_version: int
) -> Header:
    """The header of a study, given a prediction and a route (named tuples) for each cell."""
    cells = [
        StoredCell(
            cell.estimator, cell.point, cell.describe(), prediction._asdict(), route._asdict()
        )
        for cell, prediction, route in zip(study.cells, predictions, routes, strict=True)
    ]
    names = dict.fromkeys(cell.estimator for cell in cells)
    axes = {name: {key: list(grid) for key, grid in study.axes(name).items()} for name in names}
    signals = {cell.p: (cell.beta, cell.prior) for cell in study.cells}
    return Header(study.to_data(), cells, axes, signals, draws_version)


def study_layout(study: "Study", block_size: int, shard: Shard) -> Layout:
    """The array sizes that a study needs."""
    trace_length = study.trace_length if "trace" in study.record else 0
    widest = max(cell.p for cell in study.cells) if "coefficients" in study.record else 0
    return Layout(len(study.cells), study.replications, block_size, trace_length, widest, shard)
