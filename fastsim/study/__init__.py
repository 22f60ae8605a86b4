"""What to simulate: a study, its typed parts and its grid of cells."""

from fastsim.study.cell import Cell
from fastsim.study.identity import differences
from fastsim.study.parts import ENTRIES, SOLVERS, Design, Estimator, Noise, Signal
from fastsim.study.study import ENGINES, Study

__all__ = [
    "ENGINES",
    "ENTRIES",
    "SOLVERS",
    "Cell",
    "Design",
    "Estimator",
    "Noise",
    "Signal",
    "Study",
    "differences",
]
