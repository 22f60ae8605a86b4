"""A header and a layout as HDF5 attributes and datasets, and back.

Users' text appears only inside values, never as the name of an HDF5 object.
"""

import json
import math
from typing import Any

import h5py
import msgspec
import numpy as np

from fastsim.store.arrays import checksum
from fastsim.store.header import Header, StoredCell, StoredSignal
from fastsim.store.layout import FORMAT_1_COLUMNS, FORMAT_VERSION, Layout, Shard
from fastsim.study.cell import DESCRIBED

FORMAT_NAME = "fastsim"
SIZES = ("cells", "replications", "block_size", "trace_length", "coefficient_count")


def write_layout(file: h5py.File, layout: Layout) -> None:
    """Mark the file as a store of this format, with these sizes."""
    # Fixed-length text stays out of HDF5's global heap, which hangs the library when damaged.
    file.attrs["format"] = np.bytes_(FORMAT_NAME)
    file.attrs["format_version"] = FORMAT_VERSION
    file.attrs.update({name: getattr(layout, name) for name in SIZES})
    file.attrs["shard"] = layout.shard
    file.attrs["columns"] = np.bytes_(" ".join(layout.columns))


def read_layout(file: h5py.File) -> Layout:
    """The inverse of `write_layout`."""
    sizes = {name: int(file.attrs[name]) for name in SIZES}
    columns = FORMAT_1_COLUMNS
    if file.attrs["format_version"] > 1:
        columns = {name: file[name].dtype.str for name in file.attrs["columns"].decode().split()}
    if any(np.dtype(dtype).kind not in "iuf" for dtype in columns.values()):
        raise ValueError("one of its columns does not hold numbers")
    return Layout(
        **sizes,
        columns=columns,
        shard=Shard(*file.attrs["shard"].tolist()),
        message_count=len(file.get("messages", ())),
        timed=not sizes["trace_length"] or "trace_seconds" in file,
    )


def write_header(file: h5py.File, header: Header, replications: int) -> None:
    """Fill the group `header` with JSON documents and arrays, each with its checksum."""
    documents = {
        "study": header.study_data | {"replications": replications},
        "cells": [cell._asdict() for cell in header.cells],
        "axes": header.axes,
        "provenance": header.provenance,
        "draws_version": header.draws_version,
    }
    group = file.create_group("header")
    for name, document in documents.items():
        _put(group, name, np.array([msgspec.json.encode(_standard(document))]))
    if header.covariance is not None:
        _put(group, "covariance", header.covariance)
    signals = group.create_group("signals")
    for index, signal in enumerate(header.signals):
        _put(signals, str(index), np.array(signal))


def read_header(file: h5py.File) -> Header:
    """The inverse of `write_header`; raises ValueError if a checksum fails."""
    group = file["header"]

    def document(name: str) -> Any:
        return json.loads(_get(group[name])[0])

    signals, study, cells = group["signals"], document("study"), document("cells")
    if file.attrs["format_version"] == 1:
        _add_later_keys(study, [cell["description"] for cell in cells])
    return Header(
        study_data=study,
        cells=list(map(_stored_cell, cells)),
        axes=document("axes"),
        signals=[StoredSignal(*_get(signals[str(index)])) for index in range(len(signals))],
        covariance=_get(group["covariance"]) if "covariance" in group else None,
        draws_version=document("draws_version"),
        provenance=document("provenance"),
    )


def _add_later_keys(study: dict[str, Any], descriptions: list[dict[str, Any]]) -> None:
    """Give format 1 the keys that it lacked, with the values that it implied."""
    study["paired"] = False
    for table in (*study["estimators"].values(), *descriptions):
        table.setdefault("intercept", False)
    for table in (study["noise"], *descriptions):
        if table["law"] == "contaminated":
            table["outlier_shift"] = 0.0
    for description in descriptions:
        description.update(dict.fromkeys(DESCRIBED) | {"true_intercept": 0.0} | description)


def _put(group: h5py.Group, name: str, values: np.ndarray) -> None:
    group.create_dataset(name, data=values).attrs["crc32"] = checksum(values, 0)


def _get(dataset: h5py.Dataset) -> np.ndarray:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"{dataset.name} refers to another file")
    values = dataset[...]
    if checksum(values, 0) != dataset.attrs["crc32"]:
        raise ValueError(f"{dataset.name} fails its checksum")
    return values


def _standard(value: Any) -> Any:
    """Plain data that standard JSON can hold: infinity becomes 1e999, and NaN will be null."""
    if isinstance(value, dict):
        return {key: _standard(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_standard(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return msgspec.Raw(b"1e999" if value > 0 else b"-1e999")
    return value.item() if isinstance(value, np.generic) else value


def _stored_cell(data: dict[str, Any]) -> StoredCell:
    prediction = data["prediction"].items()
    data["prediction"] = {key: math.nan if value is None else value for key, value in prediction}
    return StoredCell(**data)
