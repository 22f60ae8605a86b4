import os

import pytest

from fastsim import Study, machine
from fastsim.simulate import job


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Describes a machine of 16 cores and 8 GB by its files."""
    monkeypatch.setattr(machine, "PROC", tmp_path / "proc")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path / "groups")
    monkeypatch.setattr(machine, "address_space", lambda: 2**60)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    monkeypatch.setattr(machine, "_available_memory", lambda: 8e9)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)

    def describe(membership, groups):
        files = {"proc/self/cgroup": membership}
        for name, text in (files | {f"groups/{name}": groups[name] for name in groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return describe


@pytest.mark.parametrize(
    ("membership", "groups", "cores", "memory"),
    [
        ("", {}, 16, 8e9),
        ("0::/", {"cpu.max": "max 100000\n", "memory.max": "max\n"}, 16, 8e9),
        ("0::/", {"cpu.max": "250000 100000\n", "memory.max": "2000000000\n"}, 3, 2e9),
        ("0::/a/b", {"a/cpu.max": "10000 100000", "a/b/cpu.max": "400000 100000"}, 1, 8e9),
        (
            "4:memory:/job\n2:cpu,cpuacct:/unseen/job\n0::/",
            {
                "cpu/cpu.cfs_quota_us": "200000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "1000000000",
            },
            2,
            1e9,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16, 8e9),
    ],
)
def test_control_groups_limit_cores_and_memory(host, membership, groups, cores, memory):
    host(membership, groups)
    assert (machine.usable_cores(), machine.usable_memory()) == (cores, memory)


def test_slurm_limits_the_cores(host, monkeypatch):
    host("", {})
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert machine.usable_cores() == 4


def test_the_default_takes_only_the_threads_that_memory_allows(host, small_study):
    request = job.Job(Study.from_toml(small_study).with_replications(10**8))
    host("", {})
    assert request.thread_count() == 16
    host("0::/", {"memory.max": str(round(request.memory(5)) + 1)})
    assert request.thread_count() == 5
