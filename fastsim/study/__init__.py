"""What to simulate: a study, its typed parts and its grid of cells."""

from fastsim.study.cell import AnyCell, Cell, CustomCell, DataPoint, Model
from fastsim.study.estimator import SOLVERS, Estimator
from fastsim.study.functions import Data, Procedure, Sample
from fastsim.study.identity import differences
from fastsim.study.parts import ENTRIES, Design, Noise, Signal
from fastsim.study.study import ENGINES, Study

__all__ = [
    "ENGINES",
    "ENTRIES",
    "SOLVERS",
    "AnyCell",
    "Cell",
    "CustomCell",
    "Data",
    "DataPoint",
    "Design",
    "Estimator",
    "Model",
    "Noise",
    "Procedure",
    "Sample",
    "Signal",
    "Study",
    "differences",
]
