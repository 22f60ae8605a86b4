import dataclasses

import numpy as np
import pytest

from fastsim.errors import InputError
from fastsim.store import layout
from fastsim.store.layout import Layout, Shard
from fastsim.store.merge import merge_shards
from fastsim.store.writer import create
from tests.store.samples import COLUMNS, blocks_of, header_of


@pytest.fixture
def shard(tmp_path, cells, risk):
    def write(number, total=3, *, name=None, replications=250, blocks=None, **header):
        sizes = Layout(3, replications, 30, COLUMNS, shard=Shard(number, total))
        path = tmp_path / (name or f"{number}.h5")
        changed = dataclasses.replace(header_of(cells), **header)
        return create(path, changed, sizes, list(blocks_of(sizes, risk))[:blocks]).path

    return write


@pytest.mark.parametrize(("total", "tile_bytes"), [(1, 10**6), (3, 10**6), (7, 40)])
def test_merged_shards_hold_the_whole_run(shard, risk, tmp_path, monkeypatch, total, tile_bytes):
    paths = [shard(number, total) for number in reversed(range(total))]
    monkeypatch.setattr(layout, "TILE_BYTES", tile_bytes)
    store = merge_shards(paths, tmp_path / "all.h5")
    assert (store.completed, store.layout.shard) == (250, Shard())
    assert np.array_equal([store.read("risk", cell) for cell in range(3)], risk)
    assert store.seconds == pytest.approx(np.full(3, 0.25))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"number": 1}, r"missing shard 2/3; shard 1/3 is repeated \(.*1\.h5, .*odd\.h5\)"),
        ({"blocks": 1}, r"shard 2/3 \(.*odd\.h5\) has 30 of its 83"),
        ({"total": 4}, r"odd\.h5 and .* shards 2/4 and 0/3"),
        ({"replications": 200}, r"odd\.h5 and .* 200 and 250 replications"),
        ({"study_data": {"seed": 2, "estimators": {}}}, r"odd\.h5 and .* study differs \(seed"),
        ({"draws_version": 9}, r"odd\.h5 and .* draws differ"),
    ],
)
def test_the_shard_at_fault_is_named(shard, tmp_path, last, message):
    paths = [shard(0), shard(1), shard(**{"number": 2, "name": "odd.h5"} | last)]
    with pytest.raises(InputError, match=message):
        merge_shards(paths, tmp_path / "all.h5")
    assert sorted(tmp_path.iterdir()) == paths


def test_merge_never_overwrites(shard):
    paths = [shard(number) for number in range(3)]
    before = paths[0].read_bytes()
    with pytest.raises(InputError, match="never overwrites"):
        merge_shards(paths, paths[0])
    assert paths[0].read_bytes() == before


@pytest.mark.parametrize("given", ["3/3", "-1/3", "1", "1/0", "a/b", "1/2/3", (0.5, 2), 3, ""])
def test_a_shard_that_is_not_i_of_n_is_refused(given):
    with pytest.raises(InputError, match="shard must be I/N"):
        Shard.parse(given)
