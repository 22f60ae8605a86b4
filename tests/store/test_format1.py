"""A store of format 1, which every later version must open. Never write `format1.h5` again.

It is a run of 6 replications with room for 8. Later versions draw differently, so it is only read.
"""

import itertools
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import fastsim
from fastsim.store.layout import FORMAT_1_COLUMNS

PATH = Path(__file__).with_name("format1.h5")
COVARIANCE = np.eye(3) + 0.25


def test_its_study_and_progress_are_known():
    lines = fastsim.info(PATH)
    assert lines["replications"] == "6 of 8 (partial)" and "damaged" not in lines
    study = fastsim.load(PATH).store.study()
    assert study.axes("hüber") == {"scale": (1, 10)} and study.estimators["hüber"].center == "prior"
    assert np.array_equal(study.covariance_array, COVARIANCE)


@pytest.mark.parametrize(("name", "cells"), [("hüber", [0, 1]), ("ols", [2, 3])])
def test_its_risks_are_those_of_its_coefficients(name, cells):
    results = fastsim.load(PATH)
    fits = results.to_xarray(name)
    errors = fits.coefficients.values - results.store.signal(cells[0]).beta
    risks = np.sum(errors @ COVARIANCE * errors, axis=-1) / 3
    np.testing.assert_allclose(fits.risk, risks)
    np.testing.assert_allclose(results.summary()["mean"][cells], risks.mean(axis=1))
    with xarray.open_dataset(PATH) as bare:
        np.testing.assert_allclose(bare.risk[cells, :6], risks)
        assert bare.risk[cells, 6:].isnull().all()


def test_it_can_be_compared_and_exported(tmp_path):
    results = fastsim.load(PATH)
    assert results.compare("hüber", "ols")["scale"].tolist() == [1, 10]
    results.export(tmp_path / "fits.csv")
    assert len((tmp_path / "fits.csv").read_bytes().splitlines()) == 1 + 4 * 6


def test_every_array_is_read_whole_and_no_later_column_is_made_up():
    store = fastsim.load(PATH).store
    assert set(store.fields) == {*FORMAT_1_COLUMNS, "trace", "coefficients"}
    with h5py.File(PATH) as file:
        assert file.attrs["format_version"] == 1
        for field, cell in itertools.product(store.fields, range(4)):
            np.testing.assert_array_equal(store.read(field, cell), file[field][cell, :6])
    with pytest.raises(fastsim.InputError, match="holds no 'backward_error'"):
        store.read("backward_error", 0)


def test_it_is_neither_resumed_nor_replayed_under_other_draws(tmp_path):
    path = Path(shutil.copy(PATH, tmp_path))
    with pytest.raises(fastsim.InputError, match="random draws differ"):
        fastsim.run(fastsim.load(path).store.study(), path, progress=False)
    with pytest.raises(fastsim.InputError, match="random draws differ"):
        fastsim.replay(path, "ols", 0, {"scale": 1})
    assert path.read_bytes() == PATH.read_bytes()
