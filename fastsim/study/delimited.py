from pathlib import Path

import numpy as np


def read_numbers(path: Path) -> np.ndarray:
    """The numbers in a CSV file."""
    return np.loadtxt(path, delimiter=",", encoding="utf-8-sig", ndmin=2)
