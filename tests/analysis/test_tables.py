import csv
import json
import math
import shutil
import subprocess

import pytest

from fastsim import InputError
from fastsim.analysis.tables import render
from tests.analysis.stores import HOSTILE_NAMES, huber_ridge, results_of, skewed, study_of

ROWS = [
    {"estimator": "ols", "mean": -1.23456789e-7, "mcse": math.nan, "note": "One. Two."},
    {"estimator": "=1+1", "k": 1.5, "mean": 12345.6, "mcse": 0.01234, "note": "Two."},
]


def test_the_table_rounds_aligns_and_numbers_its_notes():
    assert render(ROWS).splitlines() == [
        "estimator    k        mean   mcse  note",
        "---------  ---  ----------  -----  -----",
        "ols          -  -1.235e-07      -  [1,2]",
        "=1+1       1.5       12350  0.012  [2]",
        "",
        "[1] One.",
        "[2] Two.",
    ]


def test_json_is_strict_exact_and_rectangular():
    first, second = json.loads(render(ROWS, "json"), parse_constant=pytest.fail)
    assert first == ROWS[0] | {"k": None, "mcse": None}
    assert second == ROWS[1]


def test_csv_is_exact_and_holds_no_formula():
    first, second = csv.DictReader(render(ROWS, "csv").splitlines())
    assert (float(first["mean"]), first["mcse"], first["k"]) == (ROWS[0]["mean"], "", "")
    assert second["estimator"] == "'=1+1"


def test_control_characters_do_not_reach_the_terminal():
    assert render([{"estimator": "a\x1b[2J\n"}]).endswith(r"a\x1b[2J\n")


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="table, csv, json, latex"):
        render(ROWS, "xml")


def test_latex_escapes_text_and_typesets_numbers():
    text = render([{"estimator": "<b>&_%$ é", "mean": -1.5e-7, "relative_error": 0.02}], "latex")
    name = r"\textless{}b\textgreater{}\&\_\%\$ \'{e}"
    assert name + r" & $-1.5 \times 10^{-7}$ & $+2.0\%$ \\" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_no_packages(tmp_path):
    study = study_of(dict.fromkeys(HOSTILE_NAMES, huber_ridge()), n=40, p=39)
    results = results_of(tmp_path, study, 1e-9 * skewed(0, 30))
    characters = [
        chr(code) for code in (*range(0x250), *range(0x390, 0x3D0), *range(0x2010, 0x2030))
    ]
    tables = [
        results.summary_text(format="latex"),
        results.compare_text(*HOSTILE_NAMES[:2], format="latex"),
        render([{"name": character, "value": math.inf} for character in characters], "latex"),
    ]
    body = "\n\n".join(tables)
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", encoding="utf-8"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0, run.stdout[-1000:]
