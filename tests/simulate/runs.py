"""One small study, run in many ways. All of them share its compiled solvers."""

from pathlib import Path

import fastsim
from fastsim.simulate import job
from fastsim.simulate.plan import plan_study

STUDY = """
seed = 7
replications = 1000
[design]
n = 40
p = 20
covariance = "ar1"
rho = 0.5
[noise]
law = "student_t"
df = 1.5
winsorize = true
scale = [1, 10]
[estimators.ols]
[estimators."huber/ridge"]
loss = "huber"
k = 1.5
penalty = "ridge"
lam = 0.1
"""


def study_file(directory, text=STUDY):
    path = Path(directory, "study.toml")
    path.write_text(text, encoding="utf-8")
    return path


def run(study, path, **options):
    """The store of a silent run."""
    return fastsim.run(study, path, **{"progress": False} | options).store


def use_blocks_of(size, monkeypatch):
    """Make new stores cut even a short run into many blocks."""

    def plan(study):
        return plan_study(study)._replace(block_size=size)

    monkeypatch.setattr(job, "plan_study", plan)
