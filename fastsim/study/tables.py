"""Turns the tables of a study file into typed parts."""

import dataclasses
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from fastsim.errors import InputError
from fastsim.losses import LOSSES
from fastsim.losses.checks import NON_CONVEX
from fastsim.model.noise import LAWS
from fastsim.penalties import PENALTIES
from fastsim.study import limits
from fastsim.study.estimator import Estimator
from fastsim.study.files import reading
from fastsim.study.parts import Design, Noise, Signal
from fastsim.study.values import choice, find, folded, located, refusal, show, suggestion

TOP_KEYS = ("seed", "replications", "engine", "tol", "record", "trace_length", "paired")
PARTS: dict[str, type] = {
    "design": Design,
    "signal": Signal,
    "noise": Noise,
    "estimators": Estimator,
}
# The keys that choose a class, whose parameters then sit beside them in the same table.
COMPONENTS: dict[str, Mapping[str, type]] = {"law": LAWS, "loss": LOSSES, "penalty": PENALTIES}

_NON_CONVEX_LOSSES = ("tukey", "biweight", "bisquare", "cauchy", "welsch", "hampel", "trimmed")


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables."""
    with reading(path, limits.STUDY_FILE_BYTES), path.open(encoding="utf-8-sig") as file:
        text = file.read(limits.STUDY_FILE_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}") from None


def study_fields(document: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The arguments of `Study`; a relative path to a covariance starts from `folder`."""
    fields = _with_known_keys(document, [*TOP_KEYS, *PARTS, "noises"])
    if "noise" in fields and "noises" in fields:
        raise InputError("give one table [noise] or several tables [noises.NAME], not both")
    for name in ("design", "noises" if "noises" in fields else "noise", "estimators"):
        if name not in fields:
            raise InputError(f"the table [{name}{'.NAME' * (name == 'estimators')}] is missing")
    for name in (name for name in ("design", "signal", "noise") if name in fields):
        table = _table(name, fields[name])
        with located(f"[{name}]"):
            fields[name] = _part(PARTS[name], table, folder)
    if "noises" in fields:
        fields["noise"] = named_parts("noises", Noise, fields.pop("noises"))
    return fields | {"estimators": named_parts("estimators", Estimator, fields["estimators"])}


def named_parts(heading: str, part: type, tables: Any) -> dict[str, Any]:
    """The part that each of the tables [heading.NAME] describes."""
    parts = {}
    for name, table in _table(heading, tables).items():
        if not isinstance(table, Mapping):
            raise InputError(f"{name} sits directly in [{heading}]; put it under [{heading}.NAME]")
        with located(f"[{heading}.{name if name.isidentifier() else show(name)}]"):
            parts[name] = _part(part, table, Path())
    return parts


def _table(name: str, value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise refusal(name, value, f"a table, headed [{name}] in single brackets")
    return value


def _part(part: type, table: Mapping[str, Any], folder: Path) -> Any:
    chosen = {key: _chosen(key, table) for key in _keys(part) if key in COMPONENTS}
    parameters = [key for kind in chosen.values() if kind for key in _keys(kind)]
    fields = _with_known_keys(table, [*_keys(part), *parameters])
    for key, kind in chosen.items():
        fields.pop(key, None)
        if kind:
            given = {name: fields.pop(name) for name in _keys(kind) if name in fields}
            fields[key] = _made(kind, given, f" with {key} = {show(vars(kind)['name'])}")
    if isinstance(fields.get("path"), str):
        fields["path"] = folder / Path(fields["path"]).expanduser()
    return _made(part, fields)


def _chosen(key: str, table: Mapping[str, Any]) -> type | None:
    """The class that the table's law, loss or penalty names."""
    kinds = COMPONENTS[key]
    word = next((value for typed, value in table.items() if folded(typed) == key), None)
    options = ["none", *kinds] if key == "penalty" else list(kinds)
    if key == "loss" and find(word, _NON_CONVEX_LOSSES) and not find(word, options):
        raise InputError(f"loss = {show(word)} is {NON_CONVEX}")
    return None if word is None else kinds.get(choice(key, word, options))


def _made(kind: type, fields: Mapping[str, Any], reason: str = "") -> Any:
    for spec in dataclasses.fields(kind):
        optional = (spec.default, spec.default_factory) != (dataclasses.MISSING,) * 2
        if not optional and spec.name not in fields:
            options = f": one of {', '.join(COMPONENTS[spec.name])}" if spec.name == "law" else ""
            raise InputError(f"{spec.name} is needed{reason}{options}")
    return kind(**fields)


def _with_known_keys(table: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The table with each key in its own spelling."""
    fields: dict[str, Any] = {}
    for typed, value in table.items():
        key = find(typed, known)
        if key is None:
            raise InputError(_unknown_key(typed, known))
        if key in fields:
            raise InputError(f"{key} is given twice, once as {show(typed)}")
        fields[key] = value
    return fields


def _unknown_key(typed: str, known: Collection[str]) -> str:
    for key, kinds in COMPONENTS.items():
        owners = [show(name) for name, kind in kinds.items() if find(typed, _keys(kind))]
        if owners and key in known:
            return f"{typed} applies only with {key} = {' or '.join(owners)}"
    if find(typed, TOP_KEYS):
        return f"{typed} belongs at the top of the file, before the first table"
    for name, part in PARTS.items():
        if find(typed, _keys(part)):
            return f"{typed} belongs in [{name}{'.NAME' * (part is Estimator)}]"
    return (
        f"unknown key {show(typed)}{suggestion(typed, known)}; the keys here are {', '.join(known)}"
    )


def _keys(kind: type) -> list[str]:
    return [spec.name for spec in dataclasses.fields(kind)]
