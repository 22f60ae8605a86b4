"""What a run would do and cost, worked out without simulating or writing anything."""

import math
from datetime import timedelta
from pathlib import Path
from typing import Any

from fastsim.machine import usable_cores, usable_memory
from fastsim.simulate.job import Job
from fastsim.store.files import check_destination, format_bytes, free_space
from fastsim.theory.budget import prediction_seconds


class DryRun:
    """A run's cells and estimated needs. A store at `path` is checked and its results counted."""

    def __init__(self, job: Job, path: Path | None) -> None:
        self._job = job
        self._path = path or Path("store.h5")
        check_destination(self._path)
        self._store = job.existing_store(path) if path else None
        layout = job.layout(job.study.replications)
        self.threads = job.thread_count()
        self.replications = max(0, layout.rows - (self._store.completed if self._store else 0))
        speed = min(self.threads, usable_cores())
        self.seconds = self.replications * job.plan.seconds_per_replication / speed
        self.seconds += 0.0 if self._store else prediction_seconds(job.study.cells)
        self.memory_bytes = job.memory(self.threads)
        self.file_bytes = layout.nbytes + _header_bytes(job)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each cell with its engine, solver and precision."""
        cells = self._job.study.cells
        swept = dict.fromkeys(key for cell in cells for key in cell.point)
        return [
            {"estimator": cell.estimator, "n": cell.n, "p": cell.p}
            | {key: cell.settings.get(key) for key in swept if key not in ("n", "p", "solver")}
            | {"engine": route.engine, "solver": route.solver, "precision": route.precision}
            for cell, route in zip(cells, self._job.plan.routes, strict=True)
        ]

    @property
    def facts(self) -> dict[str, str]:
        """The totals, as labelled lines of text."""
        bound = "at most " if self._job.target_mcse else ""
        stored = f" ({self._store.completed:,} are already stored)" if self._store else ""
        apart = (
            "start-up, compilation and your own functions"
            if self._job.study.code
            else "start-up and compilation"
        )
        memory, disk = format_bytes(usable_memory()), format_bytes(free_space(self._path))
        return {
            "cells": f"{len(self._job.study.cells):,}",
            "replications": f"{bound}{self.replications:,}{stored}",
            "threads": str(self.threads),
            "time": f"{bound}roughly {_duration(self.seconds)}, {apart} apart",
            "memory": f"about {format_bytes(self.memory_bytes)} ({memory} available)",
            "file size": f"{bound}about {format_bytes(self.file_bytes)} ({disk} free)",
        }

    def check(self) -> None:
        """Raise what the run would raise for want of memory or disk space."""
        self._job.check_memory(self.threads)
        self._job.check_disk(self._path, self._store)

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {text}" for label, text in self.facts.items())


def _header_bytes(job: Job) -> int:
    """HDF5's own records, the cells' descriptions, the signals and the covariance."""
    cells, covariance = job.study.cells, job.study.covariance_array
    signals = 16 * sum({cell.p for cell in cells})
    return 30_000 + 1000 * len(cells) + signals + (0 if covariance is None else covariance.nbytes)


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2g} s"
    if seconds > 1e8:
        return f"{seconds / 31_557_600:,.0f} years"
    return str(timedelta(seconds=math.ceil(seconds)))
