"""The penalties."""

from fastsim.penalties.concave import MCP, SCAD, ConcavePenalty, check_penalty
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
    "MCP",
    "PENALTIES",
    "SCAD",
    "ConcavePenalty",
    "ElasticNet",
    "GroupLasso",
    "Lasso",
    "Penalty",
    "Ridge",
    "Shrinkage",
    "check_penalty",
    "shrinkage_of",
]
