"""One row for each fit: as a file of any size, or as a DataFrame."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from fastsim.analysis.escaping import spreadsheet_text
from fastsim.analysis.samples import identify
from fastsim.analysis.tables import columns_of
from fastsim.files import file_format, replacing
from fastsim.status import Status
from fastsim.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 1 << 16

_MAX_THREADS = 4


def export(store: Store, path: str | PathLike[str]) -> None:
    """Write CSV or Parquet, as the suffix says, a batch of rows at a time."""
    as_csv = file_format(path, ("csv", "parquet")) == "csv"
    cells = _cell_table(store, for_spreadsheet=as_csv)
    with replacing(path) as file:
        write = _write_csv if as_csv else _write_parquet
        write(file, _schema(store, cells), _batches(store, cells))


def to_frame(store: Store) -> pd.DataFrame:
    """Every fit, in the columns of an export."""
    cells = _cell_table(store, for_spreadsheet=False)
    return pa.Table.from_batches(_batches(store, cells), _schema(store, cells)).to_pandas()


def _write_csv(file: BinaryIO, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    """Nearly all the time goes on spelling out numbers, so a few batches are spelt at once."""
    file.write(_csv_text(schema.empty_table(), header=True))
    threads = min(pa.cpu_count(), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        while group := list(itertools.islice(batches, threads)):
            file.writelines(pool.map(_csv_text, group))


def _csv_text(rows: pa.RecordBatch | pa.Table, header: bool = False) -> pa.Buffer:
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=header))
    return text.getvalue()


def _write_parquet(file: BinaryIO, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    # A dictionary of values that never repeat would be built only to be abandoned.
    first = schema.get_field_index("replication")
    repeating = [*schema.names[:first], "iterations", "status"]
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _cell_table(store: Store, for_spreadsheet: bool) -> pa.RecordBatch:
    rows = [identify(cell) for cell in store.cells]
    columns = {name: [row.get(name) for row in rows] for name in columns_of(rows)}
    for name, values in columns.items():
        kinds = {type(value) for value in values} - {type(None)}
        # Two of the user's estimators may give one key words and numbers.
        if str in kinds or (bool in kinds and len(kinds) > 1):
            as_text = spreadsheet_text if for_spreadsheet else str
            columns[name] = [as_text(v) if isinstance(v, str) else _spelt(v) for v in values]
    names = [spreadsheet_text(name) if for_spreadsheet else name for name in columns]
    return pa.record_batch(list(columns.values()), names=names)


def _spelt(value: object) -> str | None:
    return None if value is None else str(value)


def _schema(store: Store, cells: pa.RecordBatch) -> pa.Schema:
    types = {name: pa.from_numpy_dtype(store.layout.columns[name]) for name in store.metrics}
    types = {"replication": pa.int64(), **types, "status": pa.string()}
    return pa.schema([*cells.schema, *types.items()])


def _batches(store: Store, cells: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Batches of about `BATCH_ROWS`; small cells are joined, as Parquet wants large row groups."""
    pending, count = [], 0
    for index, replications, fields in store.chunks(store.metrics, BATCH_ROWS):
        pending.append(
            {"cell": np.full(len(replications), index), "replication": replications, **fields}
        )
        count += len(replications)
        if count >= BATCH_ROWS:
            yield _joined(store, pending, cells)
            pending, count = [], 0
    if pending:
        yield _joined(store, pending, cells)


def _joined(store: Store, chunks: list[dict], cells: pa.RecordBatch) -> pa.RecordBatch:
    columns = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    labels = cells.take(columns.pop("cell")).columns
    columns["status"] = pa.array([status.label for status in Status]).take(columns["status"])
    return pa.record_batch([*labels, *columns.values()], schema=_schema(store, cells))
