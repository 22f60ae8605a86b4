"""A forecast counts the escalations that are likely, and the memory check holds for them."""

import pytest

from fastsim import InputError, machine
from fastsim.losses import Absolute, Huber
from fastsim.model.noise import Gaussian
from fastsim.penalties import Ridge
from fastsim.simulate import job, plan
from fastsim.simulate.job import Job
from fastsim.study import Design, Estimator, Noise, Study

N, P = 20_000, 10_000
EASY = Estimator(Huber(1.5), Ridge(), lam=0.1)
HARD = Estimator(Absolute(), Ridge(), lam=1e-4)


def job_of(estimator):
    estimators, design = {"only": estimator}, Design(n=N, p=P)
    return Job(Study(design=design, noise=Noise(Gaussian()), estimators=estimators, engine="lazy"))


def test_only_a_hard_fit_is_expected_to_write_x_out():
    assert job_of(EASY).memory(1) < 8 * N * P < job_of(HARD).plan.escalation_bytes


def test_the_time_counts_fits_that_outgrow_a_lazy_design(monkeypatch):
    cell = Estimator(Absolute(), Ridge(), lam=0.1)
    roomy = job_of(cell).plan.seconds_per_replication
    monkeypatch.setattr(plan, "LAZY_BYTES", 0)
    assert job_of(cell).plan.seconds_per_replication > 10 * roomy


def test_a_run_is_refused_if_its_likely_escalations_would_not_fit(monkeypatch):
    monkeypatch.setattr(job, "usable_memory", lambda: 2e9)
    job_of(EASY).check_memory(1)
    with pytest.raises(InputError, match="for hard fits"):
        job_of(HARD).check_memory(1)


def test_a_run_is_refused_if_what_it_reserves_would_not_fit(monkeypatch):
    easy = job_of(EASY)
    monkeypatch.setattr(job, "address_space", lambda: 1.5 * easy.memory(1))
    with pytest.raises(InputError, match="address space"):
        easy.check_memory(1)


def test_spare_memory_leaves_out_what_the_process_holds(monkeypatch):
    if not (machine.PROC / "self" / "statm").exists():
        pytest.skip("only Linux says what a process holds")
    monkeypatch.setattr(machine, "_available_memory", lambda: 2**60)
    monkeypatch.setattr(machine, "_group_memory", lambda: 2**40)
    assert machine.spare_memory() < machine.usable_memory() - 10**7
