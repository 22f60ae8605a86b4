import numpy as np
import pytest

from tests.store.samples import stored_cell, write_store


@pytest.fixture
def risk():
    return np.random.default_rng(1).exponential(size=(3, 250))


@pytest.fixture
def cells():
    swept = [stored_cell("huber", {"scale": scale}, tail_index=np.inf) for scale in (1.0, 10.0)]
    return [*swept, stored_cell("ols", p=5)]


@pytest.fixture
def store(tmp_path, cells, risk):
    """Three blocks, the last of them short."""
    return write_store(tmp_path / "store.h5", cells, risk)
