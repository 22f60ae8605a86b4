"""Generated study files go through read, run and summary: a result or a refusal, never a crash."""

import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fastsim
from bench.survival import same_results
from fastsim import InputError, Study
from fastsim.cli import main
from fastsim.store.reader import Store


def grid(*values):
    one = st.sampled_from(values)
    return one | one | st.lists(one, min_size=1, max_size=2, unique=True)


def table(optional=None, **required):
    fields = {key: st.just(v) if isinstance(v, str) else v for key, v in required.items()}
    return st.fixed_dictionaries(fields, optional=optional)


def joined(*tables):
    return st.tuples(*tables).map(lambda parts: {k: v for part in parts for k, v in part.items()})


DESIGNS = joined(
    table({"entries": grid("gaussian", "rademacher", "uniform")}, n=grid(25, 12, 2, 1)),
    table(p=grid(5, 12, 30, 1)) | table(gamma=grid(0.6, 1, 2)),
    table() | table(covariance="ar1", rho=grid(0.5, -0.9, 0)),
)
SIGNALS = table({"density": grid(0, 0.5, 1), "norm": grid(0, 1e3), "prior_distance": grid(0, 2)})
NOISES = joined(
    table(law="student_t", df=grid(1.5, 0.5, 2, 4))
    | table(law=st.sampled_from(["pareto", "stable"]), alpha=grid(1, 2))
    | table(law=st.sampled_from(["gaussian", "laplace"]))
    | table(law="contaminated", fraction=grid(0.1, 1), outlier_scale=grid(30)),
    table({"winsorize": st.booleans(), "scale": grid(1e-3, 1e6)}) | table(variance=grid(4)),
)
LOSSES = (
    table()
    | table(loss="huber", k=grid(1.5, 0.01))
    | table(loss=st.sampled_from(["absolute", "logcosh"]))
    | table(loss="quantile", level=grid(0.8))
    | table(loss="power", exponent=grid(1.3, 2))
)
PENALTIES = joined(
    table(penalty=st.sampled_from(["ridge", "lasso"]))
    | table(penalty="elastic_net", l1_ratio=grid(0.5, 1))
    | table(penalty="group_lasso", group_size=grid(2, 100)),
    table(lam=grid(0.1, 1e6, 0)) | table(lam_tilde=grid(0.5)),
    table({"center": st.just("prior")}),
)
NAMES = st.sampled_from(["a", "=1+1", "<b>&_%$ é", "../x.y", "None"])
STUDIES = table(
    {
        "signal": SIGNALS,
        "engine": st.sampled_from(["dense", "lazy"]),
        "record": st.just(["trace", "coefficients"]),
    },
    seed=st.integers(0, 2**63 - 1),
    replications=st.sampled_from([4, 1]),
    design=DESIGNS,
    noise=NOISES,
    estimators=st.dictionaries(NAMES, joined(LOSSES, PENALTIES | table()), min_size=1, max_size=2),
)
WIDE_LEAST_SQUARES = {
    "replications": 4,
    "design": {"n": 5, "p": 12},
    "noise": {"law": "gaussian"},
    "estimators": {"ols": {}},
}
JUNK = st.recursive(
    st.booleans() | st.floats() | st.integers() | st.text("ar1 file\0é", max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["geomspace", "linspace", "n", ""]), inner, max_size=2)
    ),
    max_leaves=4,
)
REFUSALS = ("no unique fit", "needs a finite σₙ²", "exact only for Gaussian entries")
KEYS = ["record", "engine", "tol", "covariance", "path", "entries", "solver", "k", "lam", "center"]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def written(document, folder):
    path = Path(folder) / "study.toml"
    path.write_text("\n".join(f"{key} = {toml(value)}" for key, value in document.items()))
    return path


def check_stale_memory_is_never_read(study, store):
    def all_nan(*arguments, **options):
        array = np.zeros(*arguments, **options)
        if array.dtype.kind in "fu":
            array.ravel("K").view(np.uint8).fill(255)
        return array

    with mock.patch.object(np, "empty", all_nan):
        again = fastsim.run(study, f"{store}.again", progress=False).store
    assert same_results(store, again.path)


def check_risks_against_coefficients(store, study):
    for index, cell in enumerate(study.cells):
        errors = store.read("coefficients", index) - cell.beta
        lengths = np.sqrt(np.sum(errors @ cell.covariance.matrix() * errors, axis=1))
        stored = np.sqrt(cell.p * store.read("risk", index))
        # Coefficients are rounded at the size of the signal, however small the error.
        np.testing.assert_allclose(stored, lengths, rtol=study.tol, atol=1e-10)


@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(STUDIES)
@example(WIDE_LEAST_SQUARES)
def test_a_generated_study_runs_or_is_refused_without_a_trace(document):
    with tempfile.TemporaryDirectory() as folder:
        path, store = written(document, folder), f"{folder}/study.h5"
        run = CliRunner().invoke(main, ["run", str(path), "-o", store], catch_exceptions=False)
        if run.exit_code == 2:
            assert any(reason in run.stderr for reason in REFUSALS), run.stderr
            assert list(Path(folder).iterdir()) == [path]
            return
        assert run.exit_code == 0, run.output
        rows = json.loads(CliRunner().invoke(main, ["summary", store, "--format", "json"]).stdout)
        for row, cell in zip(rows, Study.from_toml(path).cells, strict=True):
            assert row.items() >= {"estimator": cell.estimator, "p": cell.p, **cell.point}.items()
            assert row["replications"] == document["replications"]
            assert row["unconverged"] or row["median"] >= 0
        check_stale_memory_is_never_read(path, store)
        if "record" in document:
            check_risks_against_coefficients(Store(store), Study.from_toml(path))


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(STUDIES, st.data())
def test_junk_in_any_key_is_refused_or_read_faithfully(document, data):
    tables = [document, document["design"], document["noise"], *document["estimators"].values()]
    victim = data.draw(st.sampled_from(tables))
    victim[data.draw(st.sampled_from([*victim, *victim, data.draw(st.sampled_from(KEYS))]))] = (
        data.draw(JUNK)
    )
    with tempfile.TemporaryDirectory() as folder:
        try:
            study = Study.from_toml(written(document, folder))
        except InputError as error:
            assert "study.toml: " in str(error)
            assert "\n" not in str(error)
        else:
            assert (
                Study.from_data(json.loads(json.dumps(study.to_data(), allow_nan=False))) == study
            )
