"""One row for each fit: as a file of any size, or as a DataFrame."""

from collections.abc import Iterator
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastsim.analysis.escaping import spreadsheet_text
from fastsim.analysis.samples import identify
from fastsim.analysis.tables import columns_of
from fastsim.files import file_format, replacing
from fastsim.status import Status
from fastsim.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 1 << 17

_FIELDS = ("risk", "l2_error", "noise_energy", "iterations", "status")
_COLUMNS = pa.schema(
    {
        "replication": pa.int64(),
        "risk": pa.float64(),
        "l2_error": pa.float64(),
        "noise_energy": pa.float64(),
        "iterations": pa.int32(),
        "status": pa.string(),
    }
)


def export(store: Store, path: str | PathLike[str]) -> None:
    """Write CSV or Parquet, as the suffix says, a batch of rows at a time."""
    as_csv = file_format(path, ("csv", "parquet")) == "csv"
    cells = _cell_table(store, for_spreadsheet=as_csv)
    schema = _schema(cells)
    with replacing(path) as file:
        if as_csv:
            from pyarrow.csv import CSVWriter

            writer = CSVWriter(file, schema)
        else:
            from pyarrow.parquet import ParquetWriter

            # Results never repeat, so a dictionary of them would be built only to be abandoned.
            repeating = [*cells.column_names, "iterations", "status"]
            writer = ParquetWriter(file, schema, use_dictionary=repeating)
        with writer:
            for batch in _batches(store, cells):
                writer.write_batch(batch)


def to_frame(store: Store) -> "pd.DataFrame":
    """Every fit, in the columns of an export."""
    cells = _cell_table(store, for_spreadsheet=False)
    return pa.Table.from_batches(_batches(store, cells), _schema(cells)).to_pandas()


def _cell_table(store: Store, for_spreadsheet: bool) -> pa.RecordBatch:
    rows = [identify(cell) for cell in store.cells]
    columns = {name: [row.get(name) for row in rows] for name in columns_of(rows)}
    if for_spreadsheet:
        columns["estimator"] = [spreadsheet_text(cell.estimator) for cell in store.cells]
    return pa.record_batch(columns)


def _schema(cells: pa.RecordBatch) -> pa.Schema:
    return pa.schema([*cells.schema, *_COLUMNS])


def _batches(store: Store, cells: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Batches of about `BATCH_ROWS`; small cells are joined, as Parquet wants large row groups."""
    pending, count = [], 0
    for index, replications, fields in store.chunks(_FIELDS, BATCH_ROWS):
        pending.append([np.full(len(replications), index), replications, *map(fields.get, _FIELDS)])
        count += len(replications)
        if count >= BATCH_ROWS:
            yield _joined(pending, cells)
            pending, count = [], 0
    if pending:
        yield _joined(pending, cells)


def _joined(chunks: list[list], cells: pa.RecordBatch) -> pa.RecordBatch:
    indices, *numbers, statuses = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
    labels = pa.array([status.label for status in Status]).take(statuses)
    return pa.record_batch([*cells.take(indices).columns, *numbers, labels], schema=_schema(cells))
