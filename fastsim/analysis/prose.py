"""A store in words: its model, its progress and what is wrong with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fastsim.analysis.edges import EDGE
from fastsim.analysis.tables import Row, display
from fastsim.store.reader import Store
from fastsim.study.identity import FINGERPRINT

Settings = Mapping[str, Any]

_COEFFICIENTS_SHOWN = 12
_NAMES = {
    "identity": "the identity",
    "file": "supplied with the study",
    "ar1": "AR(1)",
    "gaussian": "Gaussian",
    "rademacher": "Rademacher",
    "student_t": "Student-t",
    "pareto": "symmetric Pareto",
    "stable": "symmetric stable",
    "laplace": "Laplace",
    "contaminated": "contaminated Gaussian",
    "lognormal": "centred log-normal",
    "scad": "SCAD",
    "mcp": "MCP",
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
_RULES = {
    "cv": "by {folds}-fold cross-validation, on the {criterion} criterion",
    "loo": "by approximate leave-one-out, on the {criterion} criterion",
    "oracle": "by an oracle that knows the true risk",
    "theory": "by the least predicted risk",
}
_CONCERNS = {
    "failed": "fits that failed",
    "unconverged": "fits that did not converge",
    "disagrees": "a mean that disagrees with the prediction",
    "no mean": "no finite mean, so that only quantiles describe the fits",
    "no prediction": "no prediction",
    "inconclusive": "an inconclusive comparison with the prediction",
}
_ON_EDGE = "chosen values that often fall on the edge of their grid"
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
    concerns[_ON_EDGE] = [row for row in rows if EDGE in (row["note"] or "")]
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
    if "data" in study:
        parts = {"Data": _function(study["data"], "Drawn by the user's own")}
    else:
        parts = {"Design": _design(study["design"]), "Signal": _signal(study["signal"])}
        noises = study.get("noises") or {"": study["noise"]}
        parts |= {f"Noise {name}".strip(): _noise(table) for name, table in noises.items()}
    return {
        **parts,
        "Simulation": (
            f"Seed {study['seed']}, engine {study['engine']}. A converged fit's risk is within a "
            f"relative {study['tol']:g} of the exact minimiser's."
        ),
    }


def describe_estimator(table: Settings) -> str:
    """One estimator of `Study.to_data()`, in a sentence or two."""
    if "function" in table:
        return _function(table, "The user's own")
    own = "The user's own " if "loss" + FINGERPRINT in table else ""
    loss = f"{own}{_name(table['loss'])} loss"
    penalty = "no" if table.get("penalty", "none") == "none" else _name(table["penalty"])
    if "penalty" + FINGERPRINT in table:
        penalty = f"the user's own {penalty}"
    centre = " centred at the prior β₀" if table["center"] == "prior" else ""
    worded = ("loss", "penalty", "center", "solver", "intercept", "select", "folds", "criterion")
    settings = _settings(table, *worded, "loss" + FINGERPRINT, "penalty" + FINGERPRINT)
    intercept = " It also fits an unpenalised intercept." if table.get("intercept") else ""
    solver = "" if table["solver"] == "auto" else f" Solver: {_values(table['solver'])}."
    return (
        f"{loss[0].upper()}{loss[1:]} and {penalty} penalty{centre}"
        f"{settings and ', with ' + settings}.{_rule(table)}{intercept}{solver}"
    )


def _function(table: Settings, opening: str) -> str:
    arguments = "; ".join(f"{key} = {_values(value)}" for key, value in table["arguments"].items())
    return f"{opening} {table['function']}{arguments and ', with ' + arguments}."


def _rule(table: Settings) -> str:
    if not table.get("select"):
        return ""
    finds = table.get("penalty", "none") != "none" and not table.keys() & {"lam", "lam_tilde"}
    among = ", with candidates for λ that suit the data" * finds
    return f" Its values are chosen {_RULES[table['select']].format_map(table)}{among}."


def _design(table: Settings) -> str:
    sizes = _settings({key: table[key] for key in ("n", "p", "gamma") if key in table})
    freedom = f" (df = {_values(table['entries_df'])})" if "entries_df" in table else ""
    rows = f"independent {_name(table['entries'])}{freedom} entries"
    if "rows_df" in table:
        rows = f"multivariate-t rows (df = {_values(table['rows_df'])})"
    covariance = _name(table["covariance"]) + (
        f" with ρ = {_values(table['rho'])}" if "rho" in table else ""
    )
    return f"X = ZΣ^½ is n × p, with {sizes}. Z has {rows} of unit variance, and Σ is {covariance}."


def _signal(table: Settings) -> str:
    if "beta" in table:
        shown = ", ".join(map(display, table["beta"][:_COEFFICIENTS_SHOWN]))
        more = len(table["beta"]) > _COEFFICIENTS_SHOWN
        beta = f"β* is ({shown}{', …' * more}), padded with zeros"
    else:
        beta = (
            f"β* has norm {_values(table['norm'])}, and a share {_values(table['density'])} of it "
            f"is non-zero, with {_name(table['values'])} values"
        )
    shift = (
        f" An intercept of {_values(table['intercept'])} is added to y."
        if table.get("intercept")
        else ""
    )
    return (
        f"{beta}. The prior β₀ lies at distance {_values(table['prior_distance'])} from it. Both "
        f"are the same in every replication.{shift}"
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
