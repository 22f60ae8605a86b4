"""Building an empty store: the only time that the HDF5 library writes."""

import io
import math
from typing import Any

import h5py
import numpy as np

from fastsim.status import Status
from fastsim.store.arrays import ArrayFile
from fastsim.store.header import Header, StoredCell
from fastsim.store.interrupts import interrupts_deferred
from fastsim.store.layout import BLANK, Array, Layout, pieces
from fastsim.store.metadata import write_header, write_layout

# Columns of `describe()` that label the cell axis for readers of the bare file.
LABELS = ("n", "p")


def build_skeleton(file: io.FileIO, header: Header, layout: Layout) -> ArrayFile:
    """Make `file` a store with all of its space reserved and no block committed."""
    with interrupts_deferred(), _Unfailing(file) as target:  # noqa: SIM117
        # Aligned values never straddle a page, so a kill cannot tear one.
        with h5py.File(target, "w", alignment_threshold=1, alignment_interval=8) as hdf5:
            write_layout(hdf5, layout)
            write_header(hdf5, header, layout.replications)
            offsets = _write_arrays(hdf5, header, layout)
    arrays = ArrayFile(file, layout, offsets)
    for name in layout.arrays:
        arrays.blank(name)
    for rows in pieces(range(layout.rows), 8):
        numbers = layout.numbers[rows.start : rows.stop]
        coordinate = np.arange(numbers.start, numbers.stop, numbers.step, dtype="<i8")
        arrays.write_bytes(offsets["replication"] + 8 * rows.start, coordinate.data.cast("B"))
    return arrays


def _write_arrays(hdf5: h5py.File, header: Header, layout: Layout) -> dict[str, int]:
    """Declare the results with named axes and labels; return where each array's bytes go."""
    lengths = {axis: size for array in layout.arrays.values() for axis, size in array.axes.items()}
    _allocate(hdf5, "replication", Array("<i8", {"replication": lengths.pop("replication")}))
    for axis, length in lengths.items():
        hdf5[axis] = np.arange(length)
    for axis in ("replication", *lengths):
        hdf5[axis].make_scale(axis)
    labels = _cell_labels(header.cells)
    for name, values in labels.items():
        _attach_axes(hdf5.create_dataset(name, data=values), ["cell"])
    for name, array in layout.arrays.items():
        _attach_axes(_allocate(hdf5, name, array), list(array.axes))
    for name, array in layout.fields.items():
        blank = np.frombuffer(BLANK * np.dtype(array.dtype).itemsize, array.dtype)
        hdf5[name].attrs.update(_FillValue=blank, coordinates=np.bytes_(" ".join(labels)))
    hdf5["status"].attrs["flag_values"] = np.array(list(Status), "u1")
    hdf5["status"].attrs["flag_meanings"] = np.bytes_(" ".join(each.label for each in Status))
    return {name: hdf5[name].id.get_offset() for name in ("replication", *layout.arrays)}


def _allocate(hdf5: h5py.File, name: str, array: Array) -> h5py.Dataset:
    """A contiguous dataset whose place in the file is fixed now, with nothing written to it."""
    options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return hdf5.create_dataset(name, array.shape, array.dtype, dcpl=options, fill_time="never")


def _attach_axes(dataset: h5py.Dataset, axes: list[str]) -> None:
    for dimension, axis in zip(dataset.dims, axes, strict=True):
        dimension.attach_scale(dataset.parent[axis])


def _cell_labels(cells: list[StoredCell]) -> dict[str, np.ndarray]:
    """The estimator, n, p and each swept key of every cell; NaN or "" where a key is not swept."""
    columns: dict[str, list[Any]] = {"estimator": [cell.estimator for cell in cells]}
    for key in LABELS:
        columns[key] = [cell.description.get(key) for cell in cells]
    # The prefix keeps the parameters of a user's loss apart from the store's own names.
    for key in dict.fromkeys(key for cell in cells for key in cell.point if key not in LABELS):
        columns[f"at_{key}"] = [cell.point.get(key) for cell in cells]
    return {name: _label_array(values) for name, values in columns.items()}


def _label_array(values: list[Any]) -> np.ndarray:
    if any(isinstance(value, str) for value in values):
        words = ("" if value is None else str(value) for value in values)
        texts = [word.replace("\0", "\N{REPLACEMENT CHARACTER}") for word in words]
        return np.array(texts, h5py.string_dtype())
    return np.array([math.nan if value is None else value for value in values])


class _Unfailing:
    """A file for HDF5 to write, which holds back any error until the library has closed.

    A library that meets a full disk itself hides the error, or crashes the process at exit.
    """

    def __init__(self, file: io.FileIO) -> None:
        self.file = file
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)

    def __enter__(self) -> _Unfailing:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.error:
            raise self.error

    def readinto(self, buffer: Any) -> int:
        """Zeros past the end, as HDF5 expects: it would follow leftover bytes as pointers."""
        view = memoryview(buffer).cast("B")
        count = self.file.readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        return len(view)

    def write(self, data: Any) -> None:
        remaining = memoryview(data)
        try:
            while remaining:
                remaining = remaining[self.file.write(remaining) :]
        except OSError as error:
            self.error = error

    def truncate(self, size: int) -> None:
        try:
            self.file.truncate(size)
        except OSError as error:
            self.error = error
