import io
import os
import signal
import tracemalloc

import h5py
import numpy as np
import pytest

from bench.survival import file_size_limit
from fastsim.errors import FastsimError, InputError
from fastsim.store.arrays import ArrayFile
from fastsim.store.files import sole_writer
from fastsim.store.layout import TILE_BYTES, Layout
from fastsim.store.reader import Store
from fastsim.store.skeleton import _Unfailing
from fastsim.store.writer import create, extend, writing
from tests.platforms import posix_only
from tests.store.samples import COLUMNS, blocks_of, header_of, write_store


def fill(store, risk, indices):
    blocks = list(blocks_of(store.layout, risk))
    with writing(store) as writer:
        for index in indices:
            writer.add(blocks[index])
    return Store(store.path)


def test_a_kill_within_any_write_leaves_only_true_values(tmp_path, cells, risk, monkeypatch):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=[0, 2])
    moments = []
    write_bytes = ArrayFile.write_bytes

    def in_two_halves(self, offset, data):
        half = len(data) // 16 * 8
        for start, part in ((offset, data[:half]), (offset + half, data[half:])):
            write_bytes(self, start, part)
            moments.append(store.path.read_bytes())

    monkeypatch.setattr(ArrayFile, "write_bytes", in_two_halves)
    fill(store, risk, [2, 0])
    counts = []
    for moment in moments:
        (tmp_path / "killed.h5").write_bytes(moment)
        killed = Store(tmp_path / "killed.h5")
        assert not killed.damaged
        assert np.array_equal(killed.read("risk", 2), risk[2, killed.replication_numbers()])
        counts.append(killed.completed)
        with h5py.File(killed.path) as file:  # as a reader who ignores checksums
            shown = ~np.isnan(file["risk"][...])
            assert np.array_equal(file["risk"][...][shown], risk[shown])
            assert np.array_equal(file["l2_error"][...][shown], 2 * risk[shown])
    assert counts == sorted(counts) and {*counts} == {100, 200, 250}


def test_results_reach_the_disk_before_their_checksum(tmp_path, cells, risk, monkeypatch):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=range(3))
    committed_at_sync = []
    monkeypatch.setattr(
        os, "fsync", lambda _: committed_at_sync.append(Store(store.path).completed)
    )
    fill(store, risk, range(3))
    assert committed_at_sync == [0, 250]


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_within_a_commit_lets_it_finish(tmp_path, cells, risk, monkeypatch):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=range(3))
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        fill(store, risk, range(3))
    assert Store(store.path).completed == 250


def test_extension_keeps_a_short_last_block_until_it_is_completed(store, risk):
    earlier = Store(store.path)
    store.path.chmod(0o640)
    mode = store.path.stat().st_mode
    longer = extend(store, 420)
    assert (longer.completed, longer.replications, longer.damaged) == (250, 420, [])
    assert longer.study_data["replications"] == 420 and "extended" in longer.provenance
    assert longer.path.stat().st_mode == mode
    more = np.hstack([risk, risk[:, :170]])
    assert np.array_equal(fill(longer, more, [4, 2, 3]).read("risk", 1), more[1])
    assert np.array_equal(earlier.read("risk", 1), risk[1])


@posix_only
def test_extension_follows_a_symbolic_link(store, tmp_path):
    (tmp_path / "link.h5").symlink_to(store.path)
    extend(Store(tmp_path / "link.h5"), 300)
    assert (tmp_path / "link.h5").is_symlink() and Store(store.path).replications == 300


@posix_only
@pytest.mark.parametrize("room", [0, 1000, 20_000, 60_000])
def test_no_room_to_extend_leaves_the_store_as_it_was(store, room):
    before = store.path.read_bytes()
    with pytest.raises(FastsimError, match="make room"), file_size_limit(room):
        extend(store, 1000)
    assert store.path.read_bytes() == before
    assert list(store.path.parent.iterdir()) == [store.path]


def test_hdf5_reads_zeros_past_the_end_of_a_new_file(tmp_path):
    buffer = bytearray(b"leftover")
    (tmp_path / "short").write_bytes(b"abc")
    with io.FileIO(tmp_path / "short") as file:
        _Unfailing(file).readinto(buffer)
    assert buffer == b"abc" + bytes(5)


@posix_only
def test_a_disk_that_fills_during_a_commit_loses_nothing_committed(tmp_path, cells, risk):
    store = write_store(tmp_path / "s.h5", cells, risk, skip=[1])
    room = store.arrays.offsets["risk"] + 3000
    with pytest.raises(FastsimError, match="make room"), file_size_limit(room):
        fill(store, risk, [1])
    assert (Store(store.path).completed, Store(store.path).damaged) == (150, [])
    assert np.array_equal(fill(store, risk, [1]).read("risk", 2), risk[2])


def test_a_store_beyond_the_disk_is_refused_with_the_figure(tmp_path, cells):
    with pytest.raises(FastsimError, match=r"needs 481,190\.0 TB"):
        create(tmp_path / "s.h5", header_of(cells), Layout(3, 10**13, 10**9, COLUMNS, 1000))
    assert not list(tmp_path.iterdir())


def test_memory_stays_within_a_few_tiles(tmp_path, cells):
    layout = Layout(3, 600_000, 5000, COLUMNS)
    block = next(blocks_of(layout, np.ones((3, 5000))))
    tracemalloc.start()
    store = create(tmp_path / "s.h5", header_of(cells), layout)
    with writing(store) as writer:
        for start in range(0, layout.rows, 5000):
            writer.add(block._replace(start=start))
            writer.commit_if_due()
    completed = extend(store, 600_001).completed
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert completed == 600_000
    assert peak < 2.5 * TILE_BYTES < layout.nbytes / 2


@posix_only
def test_a_second_writer_is_refused_through_a_link_too(store, tmp_path):
    (tmp_path / "link.h5").symlink_to(store.path)
    with sole_writer(store.path):
        for path in (store.path, tmp_path / "link.h5"):
            with pytest.raises(InputError, match="another process is writing"), sole_writer(path):
                pass
    with sole_writer(store.path):
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.h5", "store.h5"]


def test_reading_asks_for_no_lock(store):
    fcntl = pytest.importorskip("fcntl")
    with store.path.open("rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert Store(store.path).completed == 250
