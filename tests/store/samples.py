"""Stores made from given numbers, with no simulation."""

import math
from pathlib import Path

import numpy as np

from fastsim.metrics import METRICS
from fastsim.store.block import Block
from fastsim.store.header import Header, StoredCell
from fastsim.store.layout import Layout
from fastsim.store.writer import create

# In the order in which a run writes them.
COLUMNS = {
    name: METRICS[name].dtype
    for name in ("l2_error", "noise_energy", "iterations", "backward_error", "risk", "status")
}


def stored_cell(estimator="ols", point=None, prediction=None, **description):
    """A cell with the given description, and with no prediction but for the given fields."""
    unknown = dict.fromkeys(
        ["prediction_error", "l2_error", "floor", "l2_floor", "degrees_of_freedom", "energy_mean"],
        math.nan,
    )
    return StoredCell(
        estimator,
        point or {},
        {"estimator": estimator, "n": 40, "p": 20, "intercept": False}
        | (point or {})
        | description,
        unknown | {"relative_se": 0.0, "reason": ""} | (prediction or {}),
        {"engine": "dense", "solver": "cd", "precision": "float64", "shared_design": True},
    )


def header_of(cells, study_data=None):
    """A header whose axes are read off the cells' points."""
    axes = {}
    for cell in cells:
        grid = axes.setdefault(cell.estimator, {})
        for key, value in cell.point.items():
            grid[key] = sorted({*grid.get(key, []), value})
    return Header(study_data or {"seed": 1, "estimators": {}}, list(cells), axes)


def blocks_of(layout, risk, **fields):
    """Cut whole [cell, replication] arrays into the layout's blocks; other fields have defaults."""
    whole = {
        "risk": risk,
        "l2_error": 2 * risk,
        "noise_energy": np.ones(risk.shape),
        "iterations": np.ones(risk.shape, np.int32),
        "status": np.zeros(risk.shape, np.uint8),
        "backward_error": np.zeros(risk.shape),
    } | fields
    if "trace" in fields:
        whole.setdefault("trace_seconds", 1e-3 * np.ones(fields["trace"].shape).cumsum(axis=2))
    if "coefficients" in fields:
        whole["coefficients"] = np.full((*risk.shape, layout.coefficient_count), np.nan)
        for padded, fits in zip(whole["coefficients"], fields["coefficients"], strict=True):
            padded[:, : fits.shape[1]] = fits
    for index in range(layout.blocks):
        numbers = layout.numbers_of(index)
        columns = {name: values[:, numbers] for name, values in whole.items()}
        yield Block(numbers.start, columns, np.full(layout.cells, 1e-3 * len(numbers)))


def write_store(path, cells, risk, *, block_size=100, skip=(), study_data=None, **fields):
    """A store of `risk[cell, replication]`, without the blocks whose indices are in `skip`.

    `cells` is a list of `StoredCell` or a `Header`; `fields` are other columns of a `Block`.
    """
    header = cells if isinstance(cells, Header) else header_of(cells, study_data)
    risk = np.asarray(risk, float)
    trace_length = fields["trace"].shape[2] if "trace" in fields else 0
    widest = max((fits.shape[1] for fits in fields.get("coefficients", [])), default=0)
    others = [name for name in fields if name not in (*COLUMNS, "trace", "coefficients")]
    columns = dict.fromkeys(others, "<f8") | COLUMNS
    layout = Layout(*risk.shape, block_size, columns, trace_length, widest)
    blocks = enumerate(blocks_of(layout, risk, **fields))
    return create(Path(path), header, layout, [block for at, block in blocks if at not in skip])


def flip_byte(store, field, cell, row):
    """Damage one stored value, as a failing disk would."""
    array = store.layout.arrays[field]
    offset = store.arrays.offsets[field] + (cell * array.shape[1] + row) * array.entry_bytes
    with store.path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))
