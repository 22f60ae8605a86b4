"""Fast, exact simulation of high-dimensional regression under heavy-tailed noise.

Each public name is imported on first use, so `import fastsim` and `fastsim --help` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastsim.version import __version__

# ruff: noqa: F401
if TYPE_CHECKING:
    from fastsim.analysis.results import Results
    from fastsim.api import dry_run, info, load, merge, predict, replay, run, tune
    from fastsim.errors import ConvergenceWarning, FastsimError, InputError
    from fastsim.fitting.fit import fit
    from fastsim.losses import Absolute, Huber, LogCosh, Loss, Power, Quantile, Squared
    from fastsim.model.noise import (
        Contaminated,
        Gaussian,
        Laplace,
        LogNormal,
        Pareto,
        Stable,
        StudentT,
    )
    from fastsim.penalties import MCP, SCAD, ConcavePenalty, ElasticNet, GroupLasso, Lasso, Ridge
    from fastsim.study import Data, Design, Estimator, Noise, Procedure, Sample, Signal, Study

_PUBLIC = {
    "analysis.results": ("Results",),
    "api": ("dry_run", "info", "load", "merge", "predict", "replay", "run", "tune"),
    "errors": ("ConvergenceWarning", "FastsimError", "InputError"),
    "losses": ("Absolute", "Huber", "LogCosh", "Loss", "Power", "Quantile", "Squared"),
    "model.noise": (
        "Contaminated",
        "Gaussian",
        "Laplace",
        "LogNormal",
        "Pareto",
        "Stable",
        "StudentT",
    ),
    "penalties": ("MCP", "SCAD", "ConcavePenalty", "ElasticNet", "GroupLasso", "Lasso", "Ridge"),
    "fitting.fit": ("fit",),
    "study": ("Data", "Design", "Estimator", "Noise", "Procedure", "Sample", "Signal", "Study"),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}

if not TYPE_CHECKING:  # Type checkers read the imports above, and so still catch a misspelt name.
    __all__ = ["__version__", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'fastsim' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"fastsim.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted(__all__)
