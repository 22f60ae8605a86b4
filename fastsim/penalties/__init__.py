"""The penalties."""

from fastsim.penalties.family import (
    PENALTIES,
    ElasticNet,
    GroupLasso,
    Lasso,
    Penalty,
    Ridge,
    Shrinkage,
    shrinkage_of,
)

__all__ = [
    "PENALTIES",
    "ElasticNet",
    "GroupLasso",
    "Lasso",
    "Penalty",
    "Ridge",
    "Shrinkage",
    "shrinkage_of",
]
