import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import fastsim

ROOT = Path(__file__).parents[1]
PUBLIC = [name for name in fastsim.__all__ if name != "__version__"]
SLOW = {"pandas", "xarray", "matplotlib", "scipy.stats", "scipy.optimize", "scipy.integrate"}
STUDY = """
replications = 5
design = { n = 20, p = 5 }
noise = { law = "student_t", df = 1.5, winsorize = true }
estimators.huber = { loss = "huber", k = 1.5, penalty = "ridge", lam = 0.1 }
"""


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fastsim", *map(str, arguments)]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_is_documented(name):
    item = getattr(fastsim, name)
    assert ast.get_docstring(ast.parse(inspect.getsource(item)).body[0])
    for member, value in inspect.getmembers(item, inspect.isfunction):
        assert member.startswith("_") or inspect.getdoc(value), member
    assert f"`{name}" in (ROOT / "docs" / "python.md").read_text(encoding="utf-8")


def test_type_checkers_see_the_same_public_names():
    imports = [
        node
        for node in ast.walk(ast.parse(inspect.getsource(fastsim)))
        if isinstance(node, ast.ImportFrom)
    ]
    ours = [node for node in imports if node.module.startswith("fastsim")]
    assert {alias.name for node in ours for alias in node.names} == set(fastsim.__all__)
    assert not hasattr(fastsim, "Hubert")


def test_help_imports_no_numpy():
    modules = imported_by("--help")
    assert "click" in modules
    assert not modules & {"numpy", "numba"}


def test_a_run_imports_nothing_slow_and_reading_its_store_no_numba(tmp_path):
    study, store = tmp_path / "study.toml", tmp_path / "study.h5"
    study.write_text(STUDY)
    modules = imported_by("run", study, "-o", store)
    assert "numba" in modules
    assert not modules & SLOW
    for command in ("summary", "info"):
        assert not imported_by(command, store) & {"numba", *SLOW}
    assert "numba" not in imported_by("report", store, "-o", tmp_path / "report.html")
