import csv
import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli import main

STUDY = """\
seed = 3
replications = 20
[design]
n = 30
p = 10
[noise]
law = "gaussian"
scale = [1, 10]
[estimators.ols]
[estimators."<b>&_%$ é"]
loss = "huber"
k = 1.5
penalty = "ridge"
lam = 0.1
"""
ODD_NAME = "<b>&_%$ é"


def invoke(command, *more, status=0):
    result = CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows(command, *more):
    return json.loads(invoke(command, *more, "--format", "json").stdout)


def folder_contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(autouse=True)
def finished_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(STUDY, encoding="utf-8")
    return invoke("run s.toml -o s.h5")


def test_run_prints_the_summary_and_nothing_else_to_stdout(finished_run):
    assert finished_run.stdout == invoke("summary s.h5").stdout
    assert ODD_NAME in finished_run.stdout


def test_summary_predict_and_export_tell_one_story():
    invoke("export s.h5 -o fits.csv")
    fits = list(csv.DictReader(io.StringIO(Path("fits.csv").read_text(encoding="utf-8-sig"))))
    for summary, theory in zip(rows("summary s.h5"), rows("predict s.toml"), strict=True):
        cell = (summary["estimator"], summary["scale"])
        risks = [float(f["risk"]) for f in fits if (f["estimator"], float(f["scale"])) == cell]
        assert (summary["replications"], summary["unconverged"]) == (len(risks), 0) == (20, 0)
        assert (summary["mean"], summary["median"]) == pytest.approx(
            (np.mean(risks), np.median(risks))
        )
        assert (summary["predicted"], summary["floor"]) == (theory["predicted"], theory["floor"])


def test_metric_and_format_take_any_letter_case():
    table = invoke("predict s.toml --metric Prediction_Error --format CSV").stdout
    *_, last = csv.DictReader(io.StringIO(table))
    assert float(last["predicted"]) == pytest.approx(100 * 10 / (30 - 10))


def test_table_takes_several_metrics():
    entries = rows("table s.h5 --metric l2_norm --metric Risk")
    summary = rows("summary s.h5 --metric l2_norm")
    assert [entry["metric"] for entry in entries[:2]] == ["l2_norm", "risk"]
    assert [entry["estimate"] for entry in entries[::2]] == [row["mean"] for row in summary]
    assert "applies to none" in invoke("table s.h5 --metric intercept", status=2).stderr


def test_a_users_failures_and_warnings_are_passed_on_once():
    def flaky(X, y):
        warnings.warn("mind <this>", stacklevel=1)
        return X[0] if y[0] > -1 else 1 / 0

    model = {"design": fastsim.Design(8, 2), "noise": fastsim.Noise(fastsim.Gaussian())}
    study = fastsim.Study(**model, estimators={"flaky": flaky}, replications=40)
    with pytest.warns(UserWarning) as caught:
        results = fastsim.run(study, "own.h5", threads=1, progress=False)
    failed = (results.to_frame().status == "failed").sum()
    assert [str(each.message) for each in caught] == results.warnings
    shown = invoke("summary own.h5")
    assert f"flaky failed in {failed} of 40 fits" in shown.stderr
    assert shown.stderr.count("Traceback") == shown.stderr.count("mind <this>") == 1
    assert "ZeroDivisionError" in shown.stdout


def test_compare_and_tune():
    robust, _, ols, _ = rows("summary s.h5")
    difference = rows("compare s.h5 ols", ODD_NAME)[0]["difference"]
    assert difference == pytest.approx(ols["mean"] - robust["mean"])
    tuned = rows("tune s.toml --over lam")[0]
    assert "k" not in tuned
    assert tuned["predicted"] < robust["predicted"]


def test_replay_writes_the_fit_behind_a_stored_risk():
    invoke("replay s.h5 --estimator ols --replication 7 --at scale=1e1 -o fit.npz")
    with np.load("fit.npz") as fit:
        assert set(fit) == {"X", "y", "beta", "center", "covariance", "coef", "intercept"}
        error = np.linalg.lstsq(fit["X"], fit["y"])[0] - fit["beta"]
        risk = error @ fit["covariance"] @ error / 10
    stored = fastsim.load("s.h5").to_xarray("ols").risk.sel(scale=10, replication=7)
    assert risk == pytest.approx(float(stored), rel=1e-5)


def test_merged_shards_and_an_extended_run_are_the_same():
    invoke("run s.toml -o s.h5 --replications 4e1 --threads 1")
    for index in range(2):
        invoke(f"run s.toml -o part{index}.h5 --replications 40 --shard {index}/2")
    invoke("merge part1.h5 part0.h5 -o merged.h5")
    extended, merged = (fastsim.load(name).to_frame() for name in ("s.h5", "merged.h5"))
    assert len(merged) == 4 * 40
    assert merged.equals(extended)


def test_target_mcse_stops_early():
    summary = rows("run s.toml -o early.h5 --replications 1e6 --target-mcse 0.05")
    assert all(row["replications"] < 1e6 and row["mcse"] <= 0.05 * row["mean"] for row in summary)


def test_pictures_and_info():
    invoke("plot s.h5 -o risk.png --kind distribution --at scale=1 --at scale=10 --estimator ols")
    assert Path("risk.png").read_bytes().startswith(b"\x89PNG")
    assert fastsim.__version__ in invoke("info s.h5").stdout


def test_a_dry_run_writes_nothing():
    before = folder_contents()
    assert len(rows("run s.toml -o new.h5 --dry-run")) == len(rows("run s.toml --dry-run")) == 4
    assert folder_contents() == before


def test_a_setting_without_effect_is_pointed_out_once():
    Path("s.toml").write_text(STUDY.replace("scale =", "winsorize = true\nscale ="), "utf-8")
    assert invoke("run s.toml -o light.h5").stderr.count("clips nothing") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("init s.toml", "already exists"),
        ("init s.h5", "already exists"),
        ("init absent/s.toml", "no directory"),
        ("rnu s.toml", "Did you mean 'run'"),
        ("run absent.toml -o new.h5", "absent.toml: cannot read"),
        ("run s.h5 -o new.h5", "not UTF-8 text"),
        ("run typo.toml -o new.h5", 'did you mean "scale"'),
        ("run changed.toml -o s.h5", "lam was 0.1 and is now 0.2"),
        ("run s.toml -o s.toml", "s.toml"),
        ("run s.toml -o absent/new.h5", "absent"),
        ("run s.toml -o .", "directory"),
        ("run s.toml", "--output"),
        ("run s.toml -o new.h5 --replications 2.5", "whole number"),
        ("run s.toml -o new.h5 --replications 1e30", "replications"),
        ("run s.toml -o new.h5 --threads 0", "whole number"),
        ("run s.toml -o new.h5 --shard 2/2", "shard"),
        ("run s.toml -o new.h5 --target-mcse nan", "nan"),
        ("summary absent.h5", "absent.h5"),
        ("summary s.toml", "s.toml"),
        ("summary cut.h5", "cut.h5"),
        ("summary s.h5 --metric mse", "l2_error"),
        ("compare s.h5 ols osl", "did you mean"),
        ("plot s.h5 -o risk.bmp", ".png"),
        ("plot s.h5 -o risk.png --x lam", "scale"),
        ("plot s.h5 -o risk.png --at scale", "KEY=VALUE"),
        ("export s.h5 -o s.toml", ".csv"),
        ("export s.h5 -o store.csv", "never replaced"),
        ("replay s.h5 --estimator ols --replication 0 -o fit.npz", "scale"),
        ("replay s.h5 --estimator ols --replication 20 --at scale=1 -o fit.npz", "20"),
        ("replay s.h5 --estimator ols --replication 0 --at scale=1 --at scale=10 -o f.npz", "once"),
        ("merge s.h5 -o s.toml", "s.toml"),
        ("paper -o s.toml", "cannot make the directory"),
        ("paper --replications 1e30", "replications"),
        ("audit -o s.toml", "cannot make the directory"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(command, message):
    Path("typo.toml").write_text(STUDY.replace("scale", "scael"), encoding="utf-8")
    Path("changed.toml").write_text(STUDY.replace("0.1", "0.2"), encoding="utf-8")
    Path("cut.h5").write_bytes(Path("s.h5").read_bytes()[:3000])
    Path("store.csv").write_bytes(Path("s.h5").read_bytes())
    before = folder_contents()
    result = invoke(command, status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("Error:")) == ("", 1)
    assert folder_contents() == before


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted"),
        (MemoryError(), 1, "out of memory"),
        (fastsim.FastsimError("the disk is full"), 1, "the disk is full"),
    ],
)
def test_other_failures_have_their_own_status(monkeypatch, failure, status, message):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("fastsim.api.run", fail)
    assert message in invoke("run s.toml -o s.h5", status=status).stderr


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fastsim", "summary", Path("s.h5").resolve()]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")
