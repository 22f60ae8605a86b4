"""The cores and memory that this process may use, inside a container or a batch job too."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The least of the CPU affinity, each control group's quota and Slurm's allocation."""
    limits: list[float] = [os.process_cpu_count() or 1]
    for group in _control_groups("cpu"):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2 and quota[0] > 0:
            limits.append(quota[0] / quota[1])
    if (allocated := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        limits.append(int(allocated))
    return max(1, math.ceil(min(limits)))


def usable_memory() -> float:
    """The least, in bytes, of the available memory, each control group's limit and `ulimit -v`."""
    return min(_available_memory(), address_space(), _group_memory())


def spare_memory() -> float:
    """What is left of `usable_memory` beside what this process holds now."""
    resident, reserved = psutil.Process().memory_info()[:2]
    return min(_available_memory(), address_space() - reserved, _group_memory() - resident)


def _group_memory() -> float:
    limits: list[float] = [math.inf]
    for group in _control_groups("memory"):
        limits += _numbers(group, "memory.max") + _numbers(group, "memory.limit_in_bytes")
    return min(limits)


def _available_memory() -> float:
    return psutil.virtual_memory().available


def address_space() -> float:
    """`ulimit -v`, in bytes, which also counts memory that is reserved and never touched."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return math.inf if limit == resource.RLIM_INFINITY else limit


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's group and its ancestors, whose limits all apply, under version 1 or 2."""
    for line in _lines(PROC / "self" / "cgroup"):
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = CGROUPS / controller if controllers else CGROUPS
            group = Path(name.lstrip("/"))
            yield from (root / each for each in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """The integers in some files; none where a file is absent or says "max"."""
    words = [word for name in names for line in _lines(group / name) for word in line.split()]
    return [] if "max" in words else list(map(int, words))


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8", "replace").splitlines()
    except OSError:
        return []
