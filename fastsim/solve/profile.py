"""What is known of a fit before its data are seen, from which its solvers are chosen."""

from typing import NamedTuple

from fastsim.losses import Loss
from fastsim.model.covariance import Covariance, Diagonal, Equicorrelated
from fastsim.model.entries import Entries
from fastsim.penalties import Shrinkage


class Difficulty(NamedTuple):
    """A first-order iteration's factor on the squared distance, and the shares of X that count.

    A fit is `dominated` if a few eigenvalues of Σ outweigh the rest. If they are all
    spikes, it has their count.
    """

    contraction: float
    curved_rows: float
    free_columns: float
    dominated: bool = False
    spikes: int = 0


class Profile(NamedTuple):
    """`p` counts an intercept. The last three describe a random X, and are None for a given one."""

    n: int
    p: int
    loss: Loss
    shrinkage: Shrinkage
    intercept: bool
    tol: float
    difficulty: Difficulty
    entries: Entries | None = None
    covariance: Covariance | None = None
    rows_df: float | None = None

    @property
    def is_linear_system(self) -> bool:
        """Whether the fit is a linear function of the response."""
        return self.loss.quadratic and not self.shrinkage.selects

    @property
    def is_linear_program(self) -> bool:
        """Whether the objective has kinks and no curvature to rely on."""
        grouped = self.shrinkage.selects and self.shrinkage.group_size > 1
        return self.loss.kinked and not self.shrinkage.is_curved and not grouped

    @property
    def is_least_norm(self) -> bool:
        """Whether many fits interpolate, of which the one nearest the centre is meant."""
        return self.p > self.n and self.shrinkage.is_absent


def given_profile(
    n: int, slopes: int, loss: Loss, shrinkage: Shrinkage, intercept: bool, tol: float = 1e-7
) -> Profile:
    """Nothing is known of a given X, so its fit is taken to be of ordinary difficulty."""
    p = slopes + intercept
    usual = Difficulty(0.6, 0.8, min(0.2 * n / p, 1.0) if shrinkage.selects else 1.0)
    return Profile(n, p, loss, shrinkage, intercept, tol, usual)


class Access(NamedTuple):
    """How a solver reaches X: on the "lazy" or the "dense" engine, or as a "given" array.

    So many `sharers` split the cost of drawing it. A lazy X may be `triangular`, and earlier fits
    have `revealed` some of its directions.
    """

    engine: str
    triangular: bool = False
    sharers: float = 1.0
    revealed: float = 0.0


def followed_spikes(fit: Profile, access: Access) -> int:
    """The spikes that message passing follows exactly, which needs the rest of Σ to be diagonal."""
    rotated = access.engine == "lazy" and not fit.shrinkage.selects
    diagonal = rotated or isinstance(fit.covariance, Diagonal | Equicorrelated)
    tied = fit.difficulty.spikes > 1 and fit.shrinkage.group_size > 1
    return fit.difficulty.spikes if diagonal and not tied else 0


def is_overshot(fit: Profile, access: Access, solver: str) -> bool:
    """Whether the solver meets dominant eigenvalues with only a mean curvature to go by."""
    followed = solver == "amp" and followed_spikes(fit, access) > 0
    return fit.difficulty.dominated and not followed
