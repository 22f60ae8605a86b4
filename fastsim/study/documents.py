"""A study as the plain data that a store keeps, and back. No code is ever kept, only digests."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from fastsim.errors import InputError
from fastsim.losses import LOSSES, Loss
from fastsim.model.covariance import digest
from fastsim.penalties import PENALTIES, ConcavePenalty
from fastsim.study.estimator import Estimator
from fastsim.study.fingerprint import Fingerprint, fingerprint
from fastsim.study.functions import Procedure, UserFunction
from fastsim.study.identity import COVARIANCE_DIGEST, FINGERPRINT, formula_fingerprint
from fastsim.study.parts import Design, Part
from fastsim.study.tables import TOP_KEYS, named_parts, study_fields
from fastsim.study.values import show

if TYPE_CHECKING:
    from fastsim.study.study import Study

# By the name of its estimator; the user's data has the name None.
Code = dict[str | None, Fingerprint]

_FUNCTION_DIGEST = "function" + FINGERPRINT
_KEPT_FUNCTIONS = 256
# The latest functions of this process's studies, by digest, so that their stores can be replayed.
_functions: dict[str, UserFunction] = {}


def register_code(study: Study) -> Code:
    """The fingerprint of each of the user's functions, with its arguments."""
    parts: dict[str | None, Any] = {None: study.data, **study.methods}  # type: ignore[dict-item]
    code = {}
    for name, part in parts.items():
        if isinstance(part, UserFunction):
            code[name] = found = fingerprint((part.name, part.function, part.arguments))
            _functions.pop(found.digest, None)
            _functions[found.digest] = part
    for oldest in list(_functions)[: -max(_KEPT_FUNCTIONS, len(code))]:
        del _functions[oldest]
    return code


def document_of(study: Study) -> dict[str, Any]:
    """`Study.to_data`."""

    def table(name: str | None, part: Part | UserFunction) -> dict[str, Any]:
        if isinstance(part, Part):
            return _part_table(part)
        own = {"function": part.name, "arguments": _listed(part.plain_arguments())}
        return own | {_FUNCTION_DIGEST: study.code[name].digest}

    document = {key: getattr(study, key) for key in TOP_KEYS} | {"record": list(study.record)}
    for key in ("design", "signal", "noise", "data"):
        if isinstance(part := getattr(study, key), Mapping):
            document["noises"] = {name: _part_table(noise) for name, noise in part.items()}
        elif part is not None:
            document[key] = table(None, part)
    return document | {"estimators": {name: table(name, m) for name, m in study.methods.items()}}


def stored_fields(
    data: Mapping[str, Any], covariance: np.ndarray | None
) -> tuple[dict[str, Any], Code]:
    """The arguments of the `Study` that a document came from, and the digests of its code."""
    document = copy.deepcopy(dict(data))
    tables = {None: document.pop("data", {}), **document["estimators"]}
    own = {name: table for name, table in tables.items() if _FUNCTION_DIGEST in table}
    code = {name: Fingerprint(table[_FUNCTION_DIGEST], frozenset()) for name, table in own.items()}
    built_in = {name: table for name, table in document["estimators"].items() if name not in own}
    for table in built_in.values():
        _require_formulas(table)
    fields: dict[str, Any]
    if None in own:
        fields = {key: document[key] for key in TOP_KEYS} | {"data": _data(own[None])}
        fields["estimators"] = named_parts("estimators", Estimator, built_in)
    else:
        if document["design"].pop(COVARIANCE_DIGEST, None):
            document["design"]["covariance"] = covariance
        if "path" in document["design"]:
            raise InputError("a stored study cannot refer to another file")
        fields = study_fields(document | {"estimators": built_in}, Path())
    fields["estimators"] |= {name: _procedure(table) for name, table in own.items() if name}
    return fields, code


class Absent:
    """Stands for a user's estimator that this process has not defined."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *data: Any, **arguments: Any) -> NoReturn:
        raise _undefined(self.__name__)


def _undefined(name: str) -> InputError:
    return InputError(
        f"{show(name)} is your own code, which a store does not hold; call this from Python, after "
        "making the same Study again"
    )


def _data(table: Mapping[str, Any]) -> UserFunction:
    if table[_FUNCTION_DIGEST] not in _functions:
        raise _undefined(table["function"])
    return _functions[table[_FUNCTION_DIGEST]]


def _procedure(table: Mapping[str, Any]) -> UserFunction:
    known = _functions.get(table[_FUNCTION_DIGEST])
    return known or Procedure(Absent(table["function"]), **table["arguments"])


def _require_formulas(table: dict[str, Any]) -> None:
    for key, known in (("loss", LOSSES), ("penalty", PENALTIES)):
        if table.pop(key + FINGERPRINT, None) and table[key] not in known:
            raise InputError(
                f"the {key} {show(table[key])} is not built in; call this from Python, after "
                "defining its class"
            )


def _listed(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(each) if isinstance(each, tuple) else each for key, each in settings.items()}


def _part_table(part: Part) -> dict[str, Any]:
    table = _listed(part.settings())
    if "true_intercept" in table:
        table["intercept"] = table.pop("true_intercept")
    if isinstance(part, Design) and part.array is not None:
        table[COVARIANCE_DIGEST] = digest(part.array)
    for key, formula in vars(part).items():
        if isinstance(formula, Loss | ConcavePenalty) and not formula.is_built_in():
            table[key + FINGERPRINT] = formula_fingerprint(formula)
    return table
