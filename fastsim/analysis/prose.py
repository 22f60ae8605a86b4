"""A store in words: its model, its progress and what is wrong with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fastsim.analysis.tables import Row, display
from fastsim.store.reader import Store
from fastsim.study.identity import FINGERPRINT

Settings = Mapping[str, Any]

_NAMES = {
    "gaussian": "Gaussian",
    "rademacher": "Rademacher",
    "student_t": "Student-t",
    "pareto": "symmetric Pareto",
    "stable": "symmetric stable",
    "laplace": "Laplace",
    "contaminated": "contaminated Gaussian",
    "huber": "Huber",
    "logcosh": "log-cosh",
}
_SYMBOLS = {
    "gamma": "p/n",
    "rho": "ρ",
    "lam": "λ",
    "lam_tilde": "λ/σₙ²",
    "variance": "σₙ²",
    "scale": "s",
}
_CONCERNS = {
    "unconverged": "fits that did not converge",
    "disagrees": "a mean that disagrees with the prediction",
    "no mean": "no finite mean, so that only quantiles describe the risk",
    "no prediction": "no prediction",
    "inconclusive": "an inconclusive comparison with the prediction",
}
_TOO_FEW = "too few replications for an interval, so that the mean may be far off"


def counted(count: int, noun: str) -> str:
    """A number with its noun, as in "1 cell" and "1,200 cells"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def progress(store: Store) -> str:
    """The numbers of cells and replications."""
    planned = counted(store.replications, "replication")
    done = planned if store.completed == store.replications else f"{store.completed:,} of {planned}"
    return f"{counted(len(store.cells), 'cell')}, {done}"


def store_warnings(store: Store) -> list[str]:
    """A sentence for each way in which the store holds less than its study."""
    warnings = []
    if (shard := store.layout.shard).total > 1:
        warnings.append(f"This is shard {shard}; merge the shards to analyse the whole run.")
    if store.completed < store.replications:
        planned = counted(store.replications, "replication")
        warnings.append(f"The store holds {store.completed:,} of its {planned}.")
    if damaged := sum(map(len, store.damaged)):
        warnings.append(
            f"Damage has cost {counted(damaged, 'replication')}, from number "
            f"{store.damaged[0].start:,}; running the study again recomputes what was lost."
        )
    return warnings


def summary_warnings(rows: Sequence[Row]) -> list[str]:
    """A sentence for each kind of verdict that is not agreement, and one for withheld intervals."""
    concerns = {
        concern: [row for row in rows if row["verdict"] == verdict]
        for verdict, concern in _CONCERNS.items()
    }
    concerns[_TOO_FEW] = [row for row in rows if row["replications_needed"]]
    warnings = []
    for concern, concerned in concerns.items():
        if cells := Counter(row["estimator"] for row in concerned):
            where = ", ".join(
                f"{counted(count, 'cell')} of {name}" for name, count in cells.items()
            )
            warnings.append(f"{concern[0].upper()}{concern[1:]}: {where}.")
    return warnings


def describe_model(study: Settings) -> dict[str, str]:
    """A paragraph for each part of the model, from `Study.to_data()`."""
    return {
        "Design": _design(study["design"]),
        "Signal": _signal(study["signal"]),
        "Noise": _noise(study["noise"]),
        "Simulation": (
            f"Seed {study['seed']}, engine {study['engine']}. A converged fit's risk is within a "
            f"relative {study['tol']:g} of the exact minimiser's."
        ),
    }


def describe_estimator(table: Settings) -> str:
    """One estimator of `Study.to_data()`, in a sentence or two."""
    own = "The user's own " if "loss" + FINGERPRINT in table else ""
    loss = f"{own}{_name(table['loss'])} loss"
    penalty = "no" if table.get("penalty", "none") == "none" else _name(table["penalty"])
    centre = " centred at the prior β₀" if table["center"] == "prior" else ""
    worded = ("loss", "penalty", "center", "solver", "intercept", "loss" + FINGERPRINT)
    settings = _settings(table, *worded)
    intercept = " It also fits an unpenalised intercept." if table.get("intercept") else ""
    solver = "" if table["solver"] == "auto" else f" Solver: {_values(table['solver'])}."
    return (
        f"{loss[0].upper()}{loss[1:]} and {penalty} penalty{centre}"
        f"{settings and ', with ' + settings}.{intercept}{solver}"
    )


def _design(table: Settings) -> str:
    sizes = _settings({key: table[key] for key in ("n", "p", "gamma") if key in table})
    freedom = f" (df = {_values(table['entries_df'])})" if "entries_df" in table else ""
    covariance = {"identity": "the identity", "file": "supplied with the study"}.get(
        table["covariance"]
    ) or f"AR(1) with ρ = {_values(table['rho'])}"
    return (
        f"X = ZΣ^½ is n × p, with {sizes}. Z has independent {_name(table['entries'])}{freedom} "
        f"entries of unit variance, and Σ is {covariance}."
    )


def _signal(table: Settings) -> str:
    return (
        f"β* has norm {_values(table['norm'])}, and a share {_values(table['density'])} of it is "
        f"non-zero, with {_name(table['values'])} values. The prior β₀ lies at distance "
        f"{_values(table['prior_distance'])} from it. Both are the same in every replication."
    )


def _noise(table: Settings) -> str:
    clipping = " Where the tail index α is below 2, w is winsorised at ±n^(1/α)."
    return (
        f"The entries of w are independent and {_name(table['law'])}, with "
        f"{_settings(table, 'law', 'winsorize')}.{clipping * table['winsorize']}"
    )


def _settings(table: Settings, *omitted: str) -> str:
    shown = (key for key in table if key not in omitted)
    return "; ".join(f"{_SYMBOLS.get(key, key)} = {_values(table[key])}" for key in shown)


def _name(words: str | list[str]) -> str:
    listed = [words] if isinstance(words, str) else words
    return _values([_NAMES.get(word, word.replace("_", " ")) for word in listed])


def _values(setting: Any) -> str:
    *others, last = map(display, setting if isinstance(setting, list) else [setting])
    if len(others) > 5:
        return f"{others[0]} to {last} ({len(setting):,} values)"
    return f"{', '.join(others)} or {last}" if others else last
