"""When two studies are the same study."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from fastsim.losses import Loss
from fastsim.penalties import ConcavePenalty
from fastsim.study.values import points_of, show

FINGERPRINT = "_fingerprint"
COVARIANCE_DIGEST = "covariance_digest"


def formula_fingerprint(formula: Loss | ConcavePenalty) -> str:
    """A digest of what a user's loss or penalty computes, at every point of its grid."""
    checksum = hashlib.sha256()
    for values in itertools.product(*map(points_of, formula.parameters.values())):
        checksum.update(" ".join(type(formula)(*values).fingerprint()).encode())
    return checksum.hexdigest()[:16]


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """A phrase for each change between two results of `Study.to_data`.

    The number of replications is no part of a study's identity, so that a run can be extended.
    """
    return list(_changes({**before, "replications": None}, {**after, "replications": None}, ""))


def _changes(before: Mapping[str, Any], after: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key in {**before, **after}:
        old, new, name = before.get(key), after.get(key), prefix + key
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _changes(old, new, f"{name}.")
        elif old != new:
            yield _phrase(name, old, new)


def _phrase(name: str, old: Any, new: Any) -> str:
    if isinstance(old, Mapping) or isinstance(new, Mapping):
        return f"{name} was {'added' if old is None else 'removed'}"
    if name.endswith(FINGERPRINT) and old and new:
        return f"the code of {name.removesuffix(FINGERPRINT)} has changed"
    if name.endswith(COVARIANCE_DIGEST):
        return "the contents of design.covariance have changed"
    if isinstance(old, list) and isinstance(new, list) and name != "signal.beta":
        moves = {"lost": sorted({*old} - {*new}), "gained": sorted({*new} - {*old})}
        return f"{name} {' and '.join(f'{verb} {show(v)}' for verb, v in moves.items() if v)}"
    was, now = ("not set" if value is None else show(value) for value in (old, new))
    return f"{name} was {was} and is now {now}"
