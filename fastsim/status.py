"""How a fit ended."""

from enum import IntEnum


class Status(IntEnum):
    """Stores hold these numbers, so a member is never renumbered."""

    CONVERGED = 0
    STEP_LIMIT = 1
    STALLED = 2
    NON_FINITE = 3
    FAILED = 4  # A user's estimator raised, or returned something other than coefficients.

    @property
    def label(self) -> str:
        """The word that exports and messages use."""
        return self.name.lower()
