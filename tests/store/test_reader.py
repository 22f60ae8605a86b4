import json
import math
import pickle
import zlib

import h5py
import numpy as np
import pytest
import xarray

from fastsim.errors import InputError
from fastsim.store import arrays, layout
from fastsim.store.reader import Store
from tests.store.samples import COLUMNS, flip_byte, stored_cell, write_store


@pytest.mark.parametrize("tile_bytes", [1, 700, layout.TILE_BYTES])
def test_every_field_comes_back_whatever_the_tile_size(
    tmp_path, cells, risk, tile_bytes, monkeypatch
):
    for module in (layout, arrays):
        monkeypatch.setattr(module, "TILE_BYTES", tile_bytes)
    generator = np.random.default_rng(2)
    trace = generator.random((3, 40, 2))
    fits = [generator.random((40, cell.description["p"])) for cell in cells]
    store = write_store(
        tmp_path / "s.h5", cells, risk[:, :40], block_size=7, trace=trace, coefficients=fits
    )
    assert (store.completed, store.damaged) == (40, [])
    for cell in range(3):
        assert np.array_equal(store.read("risk", cell), risk[cell, :40])
        assert np.array_equal(store.read("trace", cell), trace[cell])
        assert np.array_equal(store.read("coefficients", cell), fits[cell])
    assert store.seconds == pytest.approx(np.full(3, 0.04))


def test_descriptions_keep_infinity_and_predictions_keep_nan(store):
    assert store.cells[0].description["tail_index"] == math.inf
    assert math.isnan(store.cells[0].prediction["prediction_error"])
    assert store.axes("huber") == {"scale": [1.0, 10.0]}


def test_a_missing_block_is_left_out(tmp_path, cells, risk):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=[1])
    numbers = np.r_[:100, 200:250]
    assert (store.completed, store.replications, store.damaged) == (150, 250, [])
    assert np.array_equal(store.replication_numbers(), numbers)
    assert np.array_equal(store.read("risk", 2), risk[2, numbers])
    assert np.array_equal(store.read("risk", 2, limit=120), risk[2, numbers[:120]])
    assert [store.row_of(number) for number in (99, 100, 249, 250)] == [99, None, 249, None]
    chunks = list(store.chunks(["risk"], 60))
    assert [len(part) for _, part, _ in chunks] == [60, 40, 50] * 3
    assert all(np.array_equal(values["risk"], risk[cell, part]) for cell, part, values in chunks)


def test_a_store_with_no_block_reads_as_empty(tmp_path, cells, risk):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=range(3))
    assert store.read("status", 0).shape == store.replication_numbers().shape == (0,)
    assert not store.seconds.any()


@pytest.mark.parametrize("field", COLUMNS)
def test_one_flipped_bit_condemns_its_block_alone(store, risk, field):
    flip_byte(store, field, cell=2, row=199)
    store.refresh()
    assert store.damaged == [range(100, 200)]
    assert np.array_equal(store.read("risk", 0), risk[0, np.r_[:100, 200:250]])
    assert store.seconds == pytest.approx(np.full(3, 0.15))


@pytest.mark.parametrize("column", [0, 1])
def test_a_damaged_commit_record_condemns_its_block(store, column):
    flip_byte(store, "commits", 2, column)
    assert Store(store.path).damaged == [range(200, 250)]


@pytest.mark.parametrize("engine", [None, "h5netcdf"])
def test_xarray_names_the_axes_and_shows_gaps_as_nan(tmp_path, cells, risk, engine):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=[1])
    with xarray.open_dataset(store.path, engine=engine) as dataset:
        assert Store(store.path).completed == 150  # Both can have the file open.
        assert dataset.risk.dims == ("cell", "replication")
        assert dataset.risk.estimator.values.tolist() == ["huber", "huber", "ols"]
        np.testing.assert_array_equal(dataset.at_scale, [1, 10, np.nan])
        for field in store.fields:
            assert dataset[field][:, 100:200].isnull().all()
        assert np.array_equal(dataset.risk.dropna("replication"), risk[:, np.r_[:100, 200:250]])


def test_the_documented_layout_is_enough_for_another_language(store):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    with h5py.File(store.path) as file:
        assert len(json.loads(file["header/cells"][0], parse_constant=refuse)) == 3
        order = file.attrs["columns"].decode().split()
        for block, (count, checksum) in enumerate(file["commits"][...].tolist()):
            start = block * file.attrs["block_size"]
            data = b"".join(file[field][:, start : start + count].tobytes() for field in order)
            assert zlib.crc32(data) == checksum


def test_estimator_names_are_only_ever_values(tmp_path, risk):
    names = ["../risk", "<b>&_%$ é/", "."]
    store = write_store(tmp_path / "s.h5", [stored_cell(name) for name in names], risk)
    assert [cell.estimator for cell in store.cells] == names
    with xarray.open_dataset(store.path) as dataset:
        assert dataset.estimator.values.tolist() == names


@pytest.mark.parametrize("share", [0.001, 0.01, 0.3, 0.9999])
def test_a_truncated_store_is_refused(store, share):
    whole = store.path.read_bytes()
    store.path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"store\.h5 is damaged"):
        Store(store.path)


def test_a_damaged_header_is_refused(store):
    store.path.write_bytes(store.path.read_bytes().replace(b'"seed":1', b'"seed":3'))
    with pytest.raises(InputError, match="fails its checksum"):
        Store(store.path)


def test_other_files_are_refused_by_name(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("replication,risk\n0,1.5\n")
    with h5py.File(tmp_path / "foreign", "w") as file:
        file["risk"] = [1.0]
    for name in ("empty", "text", "foreign", ""):
        with pytest.raises(InputError, match=f"{name} is not a fastsim store"):
            Store(tmp_path / name)
    missing = "(No such file|File not found|The system cannot find)"
    with pytest.raises(InputError, match=f"cannot read .*absent: {missing}"):
        Store(tmp_path / "absent")


def test_a_later_format_asks_for_an_upgrade(store):
    with h5py.File(store.path, "r+") as file:
        file.attrs["format_version"] = layout.FORMAT_VERSION + 1
    with pytest.raises(InputError, match="upgrade fastsim"):
        Store(store.path)


def test_a_store_that_another_tool_has_compressed_is_refused(store, risk):
    with h5py.File(store.path, "r+") as file:
        del file["risk"]
        file.create_dataset("risk", data=risk, compression="gzip")
    with pytest.raises(InputError, match="risk is not a contiguous"):
        Store(store.path)


def test_a_store_can_be_sent_to_another_process(store, risk):
    assert np.array_equal(pickle.loads(pickle.dumps(store)).read("risk", 1), risk[1])
