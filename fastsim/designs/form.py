"""The form in which a random X is held, in plain Python so that plans need no Numba."""

from typing import NamedTuple

from fastsim.model.covariance import Covariance
from fastsim.model.entries import Entries


class Form(NamedTuple):
    """A lazy X has a `capacity` of directions on each side, and a dense one has none.

    A `rotated` X is in Σ's eigenbasis, where Σ is diagonal. A `triangular` one has its rows rotated
    so that the noise lies along the first.
    """

    n: int
    covariance: Covariance
    entries: Entries
    entries_df: float | None
    rows_df: float | None
    precision: str = "float32"
    capacity: int = 0
    rotated: bool = False
    triangular: bool = False

    @property
    def purpose(self) -> tuple[object, ...]:
        """What names its random stream. Neighbours on a grid get the same normals."""
        engine = "lazy" if self.capacity else "dense"
        return engine, self.entries.name, self.entries_df, self.n, self.covariance.p
