"""Whether two sets of results belong to one run, so that they may share a store."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsim.store.header import Header, StoredSignal
from fastsim.study import differences

LISTED = 5


def mismatch(
    header: Header,
    study_data: dict[str, Any],
    draws_version: int,
    routes: Sequence[dict[str, Any]],
    signals: Sequence[StoredSignal],
) -> str:
    """How a study, as some version would simulate it, departs from a store; "" if it does not."""
    writer = f"fastsim {header.provenance.get('fastsim')}"
    if header.draws_version != draws_version:
        return (
            f"the random draws differ (version {header.draws_version} in the store, from {writer}, "
            f"against {draws_version})"
        )
    if changes := differences(header.study_data, study_data):
        return f"the study differs ({listed(changes, '; ')})"
    for cell, route in zip(header.cells, routes, strict=True):
        if changes := differences(cell.route, route):
            return f"{writer} computed {cell.estimator!r} another way ({listed(changes, '; ')})"
    for stored, signal in zip(header.signals, signals, strict=True):
        if np.abs(np.subtract(stored, signal)).max() > 1e-12 * np.abs(stored).max():
            numpy = header.provenance.get("numpy")
            return f"β* or the prior differs from the stored one, which NumPy {numpy} drew"
    return ""


def listed(items: Sequence[object], separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    rest = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return separator.join(map(str, items[:LISTED])) + rest
