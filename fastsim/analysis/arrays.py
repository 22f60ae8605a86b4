"""One estimator's results as arrays with named axes."""

import numpy as np
import xarray as xr

from fastsim.analysis.samples import CellSample
from fastsim.analysis.selection import estimator_cells
from fastsim.status import Status
from fastsim.store.reader import Store

_INNER_AXES = {"trace": ["iteration"], "coefficients": ["coefficient"]}


def to_xarray(store: Store, estimator: str) -> xr.Dataset:
    """A dataset with an axis for each swept key and one for the replication."""
    axes = {key: list(values) for key, values in store.axes(estimator).items()}
    indices = estimator_cells(store, estimator)
    dataset = xr.Dataset(
        coords={**axes, "replication": store.replication_numbers()}, attrs={"estimator": estimator}
    )

    def on_grid(values: np.ndarray | list, *inner: str) -> tuple:
        array = np.asarray(values)
        return [*axes, *inner], array.reshape((*map(len, axes.values()), *array.shape[1:]))

    for field in store.fields:
        inner = _INNER_AXES.get(field, [])
        dataset[field] = on_grid(_stacked(store, field, indices), "replication", *inner)
    theory = [CellSample(store, index, "risk").theory for index in indices]
    for name in ("predicted", "floor"):
        dataset[name] = on_grid(np.array([row[name] for row in theory], dtype=float))
    for key in {"n", "p"} - axes.keys():
        dataset.coords[key] = on_grid([store.cells[index].description[key] for index in indices])
    return _with_derived(dataset)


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
    dataset["prediction_error"] = dataset["risk"] * dataset["p"]
    dataset["converged"] = dataset["status"] == Status.CONVERGED.value
    dataset["status"].attrs = {
        "flag_values": [status.value for status in Status],
        "flag_meanings": " ".join(status.label for status in Status),
    }
    if "trace" in dataset:
        dataset.coords["iteration"] = np.arange(1, dataset.sizes["iteration"] + 1)
        dataset["trace_cut"] = dataset["iterations"] > dataset.sizes["iteration"]
    return dataset
