"""The two examples in `data/examples`."""

import dataclasses
import runpy
from functools import partial

from click.testing import CliRunner

import fastsim
from fastsim.cli import main
from tests import independent

FALSE_ALARM = 1e-3


def test_the_sparse_study_gives_its_table_in_one_command(tmp_path):
    options = ["-o", str(tmp_path / "s.h5"), "--replications", "2", "--table", "--format", "latex"]
    result = CliRunner().invoke(main, ["run", str(independent.STUDY), *options])
    assert result.exit_code == 0
    assert all(word in result.stdout for word in (r"\begin{tabular}", "Huber SCAD", "t(1.5)"))
    assert (fastsim.load(tmp_path / "s.h5").to_frame().status == "converged").all()


def test_the_sparse_study_agrees_with_an_independent_simulation(tmp_path):
    study, name = fastsim.Study.from_toml(independent.STUDY), "lasso, fixed"
    study = dataclasses.replace(study, estimators={name: study.estimators[name]})
    ours = fastsim.run(study, tmp_path / "s.h5", replications=2000, progress=False).to_frame()
    right, planted = (
        independent.p_values(
            ours, independent.simulate({name: partial(independent.fixed_lasso, lam=lam)}, count, 1)
        )
        for lam, count in ((0.3, 300), (0.36, 150))
    )
    assert min(planted.values()) < FALSE_ALARM / len(right) < min(right.values())


def test_the_script_gives_its_table(tmp_path):
    study = runpy.run_path(str(independent.STUDY.with_name("own_method.py")))["study"]
    results = fastsim.run(study, tmp_path / "s.h5", replications=5, threads=1, progress=False)
    assert (results.to_frame().status == "converged").all()
    assert all(name in results.table_text() for name in ("trimmed", "LassoCV", "Huber lasso"))
