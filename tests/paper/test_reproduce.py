import csv

import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli import main


def test_the_paper_command_draws_the_figures_and_finds_the_papers_numbers(tmp_path):
    folder = tmp_path / "new" / "paper"
    command = ["paper", "-o", str(folder), "--replications", "8"]
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    figures = {f"figure{i}.{suffix}" for i in range(1, 5) for suffix in ("png", "pdf", "h5")}
    assert {path.name for path in folder.iterdir()} == {*figures, "comparison.csv"}
    names = fastsim.load(folder / "figure4.h5").estimators
    assert set(names) == {"ols", "ridge", "huber", "transfer_ridge"}

    with (folder / "comparison.csv").open(encoding="utf-8") as file:
        measured = {row["quantity"]: row["fastsim"] for row in csv.DictReader(file)}
    assert all(value in result.stdout for value in measured.values())
    assert 0.18 < float(measured["Huber plateau"]) < 0.20
    assert float(measured["transfer floor"]) == pytest.approx(0.001, rel=0.1)
    assert float(measured["transfer lasso: limiting risk over the floor"]) == pytest.approx(1)
    assert measured["OLS: growth of the risk with the scale"] == "power 2.000"
    assert measured["unconverged fits"] == "0 of 2,000"
