"""Runs the examples in the manual, in the order and the folder that a reader would."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli import main
from fastsim.losses import LOSSES
from fastsim.penalties import PENALTIES

ROOT = Path(__file__).parents[1]
# Examples for Slurm, a cluster and R are marked with these languages.
NEEDS_OTHER_PROGRAMS = ("bash", "r")


def examples(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def run_commands(lines):
    for line in lines.splitlines():
        command, _, target = line.partition(" > ")
        result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        if target:
            Path(target).write_text(result.stdout, encoding="utf-8")


def check_study(text):
    """A study that starts with a file's name must be that file."""
    Path("example.toml").write_text(text, encoding="utf-8")
    named = re.match(r"# (\S+\.toml)", text)
    study = fastsim.Study.from_toml("example.toml")
    assert study == fastsim.Study.from_toml(named[1] if named else "example.toml")


def follow(page):
    names = {"__name__": "__main__"}
    readers = {"sh": run_commands, "toml": check_study, "python": lambda code: exec(code, names)}
    assert examples(page)
    for language, text in examples(page):
        if language not in NEEDS_OTHER_PROGRAMS:
            readers[language](text)
    return names


@pytest.fixture(autouse=True)
def readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "data" / "tutorial", tmp_path / "tutorial"))
    yield
    LOSSES.pop("pseudo_huber", None)
    PENALTIES.pop("logarithmic", None)


@pytest.mark.parametrize(
    "page",
    [
        "choosing.md",
        "own-code.md",
        "study-files.md",
        "commands.md",
        "python.md",
        "store.md",
        "clusters.md",
    ],
)
def test_the_reference_examples_run(page):
    follow(page)


def test_the_tutorial_runs_and_editing_its_loss_changes_the_result():
    names = follow("tutorial.md")
    errors = names["checked"].summary().set_index("estimator")["mean"]
    assert errors["oracle"] <= errors["robust"] < min(1.4 * errors["oracle"], errors["lasso"] / 1.5)
    assert fastsim.load("sweep.h5").summary()["replications"].eq(200).all()
    assert r"\begin{tabular}" in Path("sweep.tex").read_text(encoding="utf-8")
    for rival in ("transfer", "absolute"):
        assert fastsim.load("tuned.h5").compare("huber", rival)["ratio_high"].item() < 1

    before = names["results"].summary().set_index("estimator")
    assert before["unconverged"].eq(0).all()
    assert before["relative_error"].abs().max() < 0.1
    *_, loss, study = (code for language, code in examples("tutorial.md") if language == "python")
    exec(loss.replace("return self.k *", "return 3 * self.k *"), names)
    with pytest.raises(fastsim.InputError, match=r"the code of estimators\.mine\.loss has changed"):
        exec(study, names)
    exec(study.replace("mine.h5", "edited.h5"), names)
    after = names["results"].summary().set_index("estimator")
    np.testing.assert_array_equal(after.loc["huber", "mean"], before.loc["huber", "mean"])
    assert np.all(
        after.loc["mine", "mean"].to_numpy() > 1.2 * before.loc["mine", "mean"].to_numpy()
    )
    assert after["relative_error"].abs().max() < 0.1


def test_the_tutorials_table_is_what_predict_and_tune_give():
    study = fastsim.Study.from_toml("choose.toml")
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    tuned = fastsim.Study.from_toml("tuned.toml")
    best = fastsim.tune(study)
    for start, (_, row) in zip(fastsim.predict(study)["predicted"], best.iterrows(), strict=True):
        shown = re.search(rf"`{row.estimator}` \| (\S+) \|.*\| (\S+) \|", text).groups()
        assert list(map(float, shown)) == pytest.approx([start, row.predicted], abs=6e-5)
    np.testing.assert_allclose(fastsim.predict(tuned)["predicted"], best["predicted"], rtol=1e-3)


def test_every_command_and_option_is_in_the_reference():
    text = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in main.commands.items():
        assert f"`fastsim {name}" in text
        for option in (item for item in command.params if item.param_type_name == "option"):
            assert any(spelling in text for spelling in option.opts), option.opts
