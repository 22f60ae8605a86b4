"""A store in a few lines: its study, its progress and where it came from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from fastsim.store.files import format_bytes
from fastsim.store.identity import listed
from fastsim.store.messages import KINDS
from fastsim.store.reader import Store
from fastsim.study.values import show

TABLES = ("design", "signal", "noise", "data")


def overview(store: Store) -> dict[str, str]:
    """Labelled lines of text, in the order in which to show them."""
    data, size = store.study_data, format_bytes(store.path.stat().st_size)
    top = {
        key: data[key]
        for key in data
        if key not in (*TABLES, "noises", "estimators", "replications")
    }
    lines = {
        "store": f"{store.path} ({size}, format {store.format_version})",
        "replications": _progress(store),
        "shard": f"{store.layout.shard}" if store.layout.shard.total > 1 else "",
        "damaged": describe_damage(store),
        "cells": f"{len(store.cells):,}",
        "study": _settings(top),
        **{table: _settings(data[table]) for table in TABLES if table in data},
        **{f"noise {name}": _settings(table) for name, table in data.get("noises", {}).items()},
        **{f"estimator {name}": _settings(table) for name, table in data["estimators"].items()},
        **{
            f"first {kind} of {name}": f"replication {message.replication}. {message.text}"
            for kind in KINDS
            for name, message in store.messages(kind).items()
        },
        "routes": describe_routes(cell.route for cell in store.cells),
        "solver time": f"{store.seconds.sum():.3g} s",
        "draws version": str(store.header.draws_version),
        **store.provenance,
    }
    return {label: text for label, text in lines.items() if text}


def describe_damage(store: Store) -> str:
    """Which replications fail their checksum; "" if none does."""
    spans = [f"{numbers[0]} to {numbers[-1]}" for numbers in store.damaged]
    return f"replications {listed(spans)} fail their checksum" if spans else ""


def describe_routes(routes: Iterable[Mapping[str, Any]]) -> str:
    """How many cells each engine and solver serves."""
    counts = Counter(f"{route['engine']} {route['solver']}" for route in routes)
    return ", ".join(
        f"{name} ({count:,} cell{'s' * (count > 1)})" for name, count in counts.items()
    )


def _progress(store: Store) -> str:
    state = "complete" if store.completed == store.replications else "partial"
    return f"{store.completed:,} of {store.replications:,} ({state})"


def _settings(table: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {_value(value)}" for key, value in table.items())


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({_settings(value)})"
    if isinstance(value, list) and len(value) > 4 and value == sorted(value):
        return f"{len(value):,} values from {show(value[0])} to {show(value[-1])}"
    return show(value)
