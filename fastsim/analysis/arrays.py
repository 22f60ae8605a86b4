"""One estimator's results as arrays with named axes."""

import math
from typing import Any

import numpy as np
import xarray as xr

from fastsim.analysis.samples import CellSample
from fastsim.analysis.selection import estimator_cells
from fastsim.errors import InputError
from fastsim.status import Status
from fastsim.store.reader import Store
from fastsim.study import limits

_INNER_AXES = {"trace": ["iteration"], "coefficients": ["coefficient"]}


def to_xarray(store: Store, estimator: str) -> xr.Dataset:
    """A dataset with an axis for each swept key and one for the replication.

    Named noises may sweep different keys. A noise then lies at the coordinate NaN of a key that it
    does not sweep, and the points where no cell lies are NaN, and false in `simulated`.
    """
    indices = estimator_cells(store, estimator)
    axes, places = _grid(store, estimator, indices)
    shape = tuple(map(len, axes.values()))
    is_full = np.array_equal(places, np.arange(math.prod(shape)))
    dataset = xr.Dataset(
        coords={**axes, "replication": store.replication_numbers()}, attrs={"estimator": estimator}
    )

    def on_grid(values: np.ndarray | list, *inner: str) -> tuple:
        array = np.asarray(values)
        if not is_full:
            array = np.full((math.prod(shape), *array.shape[1:]), np.nan)
            array[places] = values
        return [*axes, *inner], array.reshape((*shape, *array.shape[1:]))

    for field in store.fields:
        inner = _INNER_AXES.get(field, [])
        dataset[field] = on_grid(_stacked(store, field, indices), "replication", *inner)
    theory = [CellSample(store, index, "risk").theory for index in indices]
    for name in ("predicted", "floor"):
        dataset[name] = on_grid(np.array([row[name] for row in theory], dtype=float))
    sizes = {key: on_grid([store.cells[i].description[key] for i in indices]) for key in "np"}
    dataset.coords.update({key: size for key, size in sizes.items() if key not in axes})
    dataset["prediction_error"] = dataset["risk"].variable * xr.Variable(*sizes["p"])
    if not is_full:
        dataset["simulated"] = xr.Variable(*sizes["p"]) > 0
    return _with_derived(dataset)


def _grid(store: Store, name: str, indices: list[int]) -> tuple[dict[str, list[Any]], np.ndarray]:
    """The coordinates along each axis, and each cell's place in C order over them."""
    points, axes = [store.cells[index].point for index in indices], {}
    places: np.ndarray = np.zeros(len(points), np.int64)
    for key, grid in store.axes(name).items():
        axes[key] = [*grid, *[math.nan] * any(key not in point for point in points)]
        position = {value: at for at, value in enumerate(grid)}
        places = places * len(axes[key]) + [position.get(p.get(key), len(grid)) for p in points]
    if (size := math.prod(map(len, axes.values()))) > limits.CELLS:
        raise InputError(
            f"the noises' own grids cross into {size:,} points, mostly empty; use to_frame"
        )
    return axes, places


def _stacked(store: Store, field: str, indices: list[int]) -> np.ndarray:
    """The field of several cells; coefficients are padded with NaN to the largest p."""
    first = store.read(field, indices[0])
    if field == "coefficients":
        widest = max(store.cells[index].description["p"] for index in indices)
        stack = np.full((len(indices), len(first), widest), np.nan)
    else:
        stack = np.empty((len(indices), *first.shape), first.dtype)
    for target, index in zip(stack, indices, strict=True):
        values = store.read(field, index)
        target[..., : values.shape[-1]] = values
    return stack


def _with_derived(dataset: xr.Dataset) -> xr.Dataset:
    dataset["converged"] = dataset["status"] == Status.CONVERGED.value
    dataset["status"].attrs = {
        "flag_values": [status.value for status in Status],
        "flag_meanings": " ".join(status.label for status in Status),
    }
    if "trace" in dataset:
        dataset.coords["iteration"] = np.arange(1, dataset.sizes["iteration"] + 1)
        dataset["trace_cut"] = dataset["iterations"] > dataset.sizes["iteration"]
    return dataset
