import numpy as np
import pandas as pd
import pytest

from fastsim import Estimator, InputError
from fastsim.analysis import fits
from tests.analysis.stores import HOSTILE_NAMES, huber_ridge, results_of, skewed, study_of

RISK = skewed(0, (6, 250))


@pytest.fixture
def results(tmp_path):
    study = study_of({"huber": huber_ridge(k=[1, 2]), "ols": Estimator()}, scale=[1, 10])
    status = np.zeros(RISK.shape, np.uint8)
    status[5, 249] = 1
    return results_of(tmp_path, study, RISK, status=status, skip=[1])


def test_the_frame_has_a_row_for_each_committed_fit(results):
    frame = results.to_frame()
    assert " ".join(frame) == (
        "estimator n p scale k replication risk l2_error noise_energy iterations status "
        "backward_error"
    )
    kept = [*range(100), *range(200, 250)]
    np.testing.assert_array_equal(frame.risk, RISK[:, kept].ravel())
    cell = frame.query("estimator == 'huber' and scale == 10 and k == 1")
    assert (list(cell.replication), list(cell.risk)) == (kept, list(RISK[2, kept]))
    assert frame.k.isna().eq(frame.estimator == "ols").all()
    assert list(frame.status[-2:]) == ["converged", "step_limit"]


@pytest.mark.parametrize("batch_rows", [64, 10_000])
def test_exports_read_back_exactly(results, tmp_path, monkeypatch, batch_rows):
    frame = results.to_frame()
    monkeypatch.setattr(fits, "BATCH_ROWS", batch_rows)
    results.export(tmp_path / "fits.CSV")
    results.export(tmp_path / "fits.parquet")
    from_csv = pd.read_csv(tmp_path / "fits.CSV", engine="pyarrow")
    pd.testing.assert_frame_equal(from_csv, frame, check_dtype=False, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "fits.parquet"), frame)


def test_names_stay_text(tmp_path):
    results = results_of(tmp_path, study_of(dict.fromkeys(HOSTILE_NAMES, Estimator())), np.ones(2))
    results.export(tmp_path / "fits.csv")
    results.export(tmp_path / "fits.parquet")
    guarded = {f"'{name}" if name[0] in "=-" else name for name in HOSTILE_NAMES}
    assert set(pd.read_csv(tmp_path / "fits.csv").estimator) == guarded
    assert set(pd.read_parquet(tmp_path / "fits.parquet").estimator) == set(HOSTILE_NAMES)


def test_an_empty_store_exports_its_columns(tmp_path):
    results = results_of(tmp_path, study_of(), np.ones(5), skip=[0])
    results.export(tmp_path / "fits.csv")
    assert pd.read_csv(tmp_path / "fits.csv").shape == results.to_frame().shape == (0, 10)
    assert results.to_xarray().risk.shape == (0,)


def test_an_interrupted_export_leaves_the_old_file(results, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "fits.csv").write_text("earlier")
    monkeypatch.setattr(results.store, "read_rows", interrupt)
    with pytest.raises(KeyboardInterrupt):
        results.export(tmp_path / "fits.csv")
    assert (tmp_path / "fits.csv").read_text() == "earlier"
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", r"\.csv or \.parquet"), ("no/a.csv", "no directory"), ("run.h5", "store itself")],
)
def test_a_bad_destination_is_refused(results, tmp_path, name, message):
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=message):
        results.export(tmp_path / name)
    assert set(tmp_path.iterdir()) == before


def test_arrays_are_indexed_by_the_swept_keys(results):
    dataset = results.to_xarray("huber")
    assert dataset.risk.dims == ("scale", "k", "replication")
    assert dataset.risk.sel(scale=10, k=1, replication=200) == RISK[2, 200]
    assert (dataset.prediction_error == 1000 * dataset.risk).all()
    assert (~results.to_xarray("ols").converged).sum() == 1
    with pytest.raises(InputError, match="huber, ols"):
        results.to_xarray()


def test_arrays_hold_flagged_traces_and_padded_coefficients(tmp_path):
    trace, coefficients = skewed(1, (2, 3, 4)), [skewed(2, (3, 2)), skewed(3, (3, 5))]
    iterations = np.array([[4, 5, 1], [9, 2, 3]], np.int32)
    extras = {"trace": trace, "coefficients": coefficients, "iterations": iterations}
    dataset = results_of(tmp_path, study_of(p=[2, 5]), np.ones(3), **extras).to_xarray()
    np.testing.assert_array_equal(dataset.trace.sel(iteration=1), trace[..., 0])
    np.testing.assert_array_equal(dataset.trace_cut, iterations > 4)
    np.testing.assert_array_equal(dataset.coefficients.sel(p=5), coefficients[1])
    narrow = dataset.coefficients.sel(p=2).dropna("coefficient")
    np.testing.assert_array_equal(narrow, coefficients[0])
    dataset.to_netcdf(tmp_path / "saved.nc", engine="h5netcdf")
