"""The covariance Σ of a row of X. Cells share these objects, so each is decomposed once."""

import hashlib
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.model import spectrum, ties

Array = NDArray[np.float64]

# Spikes are at most so few eigenvalues, each at least so many times any of the rest.
MOST_SPIKES, _SPIKE_GAP = 8, 5.0


class Spikes(NamedTuple):
    """The `places` of the dominant eigenvalues, largest first, and the largest of the `bulk`."""

    places: list[int]
    bulk: float


def read_only[AnyArray: np.ndarray](array: AnyArray) -> AnyArray:
    """The array itself, protected because cells share it."""
    array.flags.writeable = False
    return array


def digest(array: Array) -> str:
    """A short name for the array's shape and contents."""
    checksum = hashlib.sha256(np.ascontiguousarray(array, dtype="<f8").data).hexdigest()
    return f"{'x'.join(map(str, array.shape))}:{checksum[:16]}"


class Covariance:
    """A positive semi-definite p × p matrix. `key` names its value, the same in every process."""

    p: int
    key: str

    @property
    def eigenvalues(self) -> Array:
        """In the order of the columns of `eigenvectors`. Null ones are exactly 0."""
        raise NotImplementedError

    @property
    def eigenvectors(self) -> Array | None:
        """Orthonormal columns, or None when Σ is diagonal."""
        raise NotImplementedError

    @property
    def diagonal(self) -> Array:
        """The variance of each column of X."""
        raise NotImplementedError

    @property
    def rank(self) -> int:
        """The number of eigenvalues above 0."""
        return self.p

    @property
    def repair(self) -> float:
        """The most that a given correlation was moved to make Σ semi-definite."""
        return 0.0

    @cached_property
    def spikes(self) -> Spikes:
        """The few eigenvalues, if any, that a gap parts from most of the others."""
        order = np.argsort(-self.eigenvalues, kind="stable")[: min(MOST_SPIKES, self.rank // 4) + 1]
        values = self.eigenvalues[order]
        count = max(np.flatnonzero(values[:-1] > _SPIKE_GAP * values[1:]) + 1, default=0)
        return Spikes(order[:count].tolist(), float(values[count]))

    def has_ties(self, group_size: int) -> bool:
        """Whether a lasso on groups of this size can trade coefficients at no cost."""
        return False

    def matrix(self) -> Array:
        """Σ as a p × p array."""
        raise NotImplementedError

    def multiply(self, x: Array) -> Array:
        """Σx, along the last axis."""
        raise NotImplementedError

    def quadratic(self, x: Array) -> Any:
        """xᵀΣx, along the last axis."""
        return np.sum(x * self.multiply(x), axis=-1)

    def to_eigenbasis(self, x: Array) -> Array:
        """The coordinates of x along the eigenvectors, along the last axis."""
        return x if self.eigenvectors is None else x @ self.eigenvectors

    def symmetric_root(self) -> Array:
        """Σ^½ as a p × p array."""
        roots, vectors = np.sqrt(self.eigenvalues), self.eigenvectors
        return np.diag(roots) if vectors is None else (vectors * roots) @ vectors.T

    def factor(self) -> Array:
        """Some p × p array R with RRᵀ = Σ, each row accurate in its own column's units."""
        return self.symmetric_root()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Covariance) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.key


class Diagonal(Covariance):
    """Independent columns with the given variances; all ones is the identity."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = read_only(np.array(values, dtype=np.float64))
        self.p = len(self.values)
        self.key = f"Diagonal({digest(self.values)})"

    @property
    def eigenvalues(self) -> Array:
        return self.values

    @property
    def eigenvectors(self) -> None:
        return None

    @property
    def diagonal(self) -> Array:
        return self.values

    @cached_property
    def rank(self) -> int:
        return int(np.count_nonzero(self.values))

    def matrix(self) -> Array:
        return np.diag(self.values)

    def multiply(self, x: Array) -> Array:
        return x * self.values


class AR1(Covariance):
    """Σᵢⱼ = rho^|i − j|, whose spectrum has a closed form up to one root per eigenvalue.

    With r = |rho| and φ(θ) = arg(1 − r·e^(−iθ)), the k-th frequency solves (p + 1)θ + 2φ(θ) = kπ.
    Its eigenvalue is (1 − r²)/|1 − r·e^(iθ)|² and its eigenvector is sin(jθ + φ), j = 1 … p, with
    alternating signs when rho is negative. Eigenvalues come largest first.
    """

    def __init__(self, p: int, rho: float) -> None:
        self.p = int(p)
        self.rho = float(rho)
        self.key = f"AR1({self.p}, {self.rho!r})"

    @cached_property
    def frequencies(self) -> Array:
        """θ for each eigenvalue. The equation is concave, so Newton from below cannot overshoot."""
        targets = np.pi * np.arange(1, self.p + 1)
        theta = (targets - np.pi) / (self.p + 1)
        for _ in range(100):
            excess = (self.p + 1) * theta + 2 * self._phase(theta) - targets
            step = excess / (self.p + self._spectral_density(theta))
            theta -= step
            if np.all(np.abs(step) <= 1e-11 * theta):
                break
        return read_only(theta)

    @cached_property
    def eigenvalues(self) -> Array:
        return read_only(self._spectral_density(self.frequencies))

    @cached_property
    def eigenvectors(self) -> Array:
        theta = self.frequencies
        vectors = np.sin(np.arange(1, self.p + 1)[:, None] * theta + self._phase(theta))
        vectors /= np.sqrt((self.p + self.eigenvalues) / 2)
        if self.rho < 0:
            vectors[1::2] *= -1
        return read_only(vectors)

    @property
    def diagonal(self) -> Array:
        return np.ones(self.p)

    def matrix(self) -> Array:
        lags = np.arange(self.p)
        return np.power(self.rho, lags, dtype=np.float64)[np.abs(lags[:, None] - lags)]

    def multiply(self, x: Array) -> Array:
        return self._discounted_sums(x) + self._discounted_sums(x[..., ::-1])[..., ::-1] - x

    def _discounted_sums(self, x: Array) -> Array:
        """Σ over j ≤ i of rho^(i − j)·xⱼ, doubling the reach at each pass."""
        sums = np.array(x, dtype=np.float64)
        reach = 1
        while reach < self.p and abs(self.rho) ** reach > 1e-18:
            sums[..., reach:] += self.rho**reach * sums[..., :-reach]
            reach *= 2
        return sums

    def _phase(self, theta: Array) -> Array:
        r = abs(self.rho)
        return np.arctan2(r * np.sin(theta), 1 - r + 2 * r * np.sin(theta / 2) ** 2)

    def _spectral_density(self, theta: Array) -> Array:
        r = abs(self.rho)
        return (1 - r) * (1 + r) / ((1 - r) ** 2 + 4 * r * np.sin(theta / 2) ** 2)


class Equicorrelated(Covariance):
    """Unit variances and one correlation `rho`: a multiple of I, plus a spike along (1, …, 1).

    The eigenvectors are the reflection that swaps the first axis with the spike's direction.
    """

    def __init__(self, p: int, rho: float) -> None:
        self.p = int(p)
        self.rho = float(rho)
        self.key = f"Equicorrelated({self.p}, {self.rho!r})"

    @cached_property
    def eigenvalues(self) -> Array:
        values = np.full(self.p, 1 - self.rho)
        values[0] += self.rho * self.p
        return read_only(values)

    @cached_property
    def eigenvectors(self) -> Array:
        return read_only(self.to_eigenbasis(np.eye(self.p)))

    @property
    def diagonal(self) -> Array:
        return np.ones(self.p)

    def matrix(self) -> Array:
        return np.full((self.p, self.p), self.rho) + (1 - self.rho) * np.eye(self.p)

    def multiply(self, x: Array) -> Array:
        return (1 - self.rho) * x + self.rho * np.sum(x, axis=-1, keepdims=True)

    def to_eigenbasis(self, x: Array) -> Array:
        normal = np.full(self.p, self.p**-0.5)
        normal[0] += 1
        return np.sum(x * normal, axis=-1, keepdims=True) / normal[0] * normal - x


class Matrix(Covariance):
    """Any symmetric matrix that is positive semi-definite to within its rounding.

    Σ is the `given` matrix without the null and negative eigenvalues of its correlations. The key
    comes from what was given, because the last digits of that repair depend on the machine.
    """

    def __init__(self, array: ArrayLike) -> None:
        self.given = read_only(np.asarray(array, dtype=np.float64).view())
        self.p = len(self.given)
        self.key = f"Matrix({digest(self.given)})"
        self._ties: dict[int, bool] = {}

    @cached_property
    def _definite(self) -> bool:
        return spectrum.is_definite(self.given)

    @cached_property
    def _thin_factor(self) -> Array:
        factorise: Any = np.linalg.cholesky if self._definite else spectrum.semidefinite_factor
        with _one_thread():
            return read_only(factorise(self.given))

    @cached_property
    def _repaired(self) -> Array:
        with _one_thread():
            product = self._thin_factor @ self._thin_factor.T
        np.fill_diagonal(product, self.diagonal)
        return read_only(product)

    @cached_property
    def _decomposition(self) -> tuple[Array, Array]:
        with _one_thread():
            plain = spectrum.plain_spectrum(self.given) if self._definite else None
            values, vectors = plain or spectrum.factored_spectrum(self._thin_factor)
        return read_only(values), read_only(vectors)

    @property
    def eigenvalues(self) -> Array:
        return self._decomposition[0]

    @property
    def eigenvectors(self) -> Array:
        return self._decomposition[1]

    @property
    def diagonal(self) -> Array:
        return self.given.diagonal().copy()

    @property
    def rank(self) -> int:
        return self.p if self._definite else self._thin_factor.shape[1]

    @cached_property
    def repair(self) -> float:
        if self._definite:
            return 0.0
        moves = spectrum.correlations(self._repaired) - spectrum.correlations(self.given)
        return float(np.abs(moves).max())

    def matrix(self) -> Array:
        return self.given if self._definite else self._repaired

    def multiply(self, x: Array) -> Array:
        return x @ self.matrix()

    def factor(self) -> Array:
        """Cholesky's factor if Σ is definite; otherwise the columns past the rank are zero."""
        return np.pad(self._thin_factor, ((0, 0), (0, self.p - self.rank)))

    def has_ties(self, group_size: int) -> bool:
        if group_size not in self._ties:
            self._ties[group_size] = self.rank < self.p and (
                ties.has_equal_groups(self.matrix(), group_size)
                or (group_size == 1 and ties.has_balanced_columns(self.matrix(), self.rank))
            )
        return self._ties[group_size]


def _one_thread() -> AbstractContextManager[Any]:
    """The last digits of a factor, and so every draw made with it, depend on the thread count."""
    import scipy.linalg  # noqa: F401 (the limit reaches only the libraries that are loaded)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
