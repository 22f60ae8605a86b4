"""The losses and penalties once more, sharing only their names and parameters with the package."""

from dataclasses import dataclass

import numpy as np


class Piecewise:
    """Slope t·steepness clipped to [low, high]: squared, Huber, absolute and quantile losses."""

    def __init__(self, low, high, kinked):
        self.low, self.high, self.width = low, high, 0.0 if kinked else 1.0

    def value(self, t):
        slope = self.envelope(t, 1e-200)[0]
        return slope * (t - self.width * slope / 2)

    def envelope(self, z, step):
        """The first two derivatives of the Moreau envelope, and the proximal point."""
        free = z / (self.width + step)
        slope = np.clip(free, self.low, self.high)
        inside = slope == free
        point = np.where(inside, self.width * slope, z - step * slope)
        return slope, inside / (self.width + step), point


class LogCosh:
    def value(self, t):
        near = np.log1p(2 * np.sinh(np.clip(t, -1, 1) / 2) ** 2)
        return np.where(np.abs(t) < 1, near, np.logaddexp(t, -t) - np.log(2))

    def envelope(self, z, step):
        size = np.abs(z)
        # x + step·tanh x is concave, so Newton's method climbs to the root from below.
        x = newton(
            lambda x: (x + step * np.tanh(x) - size) / (1 + step * (1 - np.tanh(x) ** 2)),
            np.maximum(size - step, size / (1 + step)),
        )
        bend = 1 - np.tanh(x) ** 2
        return np.sign(z) * np.tanh(x), bend / (1 + step * bend), np.sign(z) * x


class Power:
    def __init__(self, exponent):
        self.exponent = exponent

    def value(self, t):
        return np.abs(t) ** self.exponent / self.exponent

    def envelope(self, z, step):
        size, q = np.abs(z), 1 / (self.exponent - 1)
        # In the slope u the equation uᵠ + step·u = |z| is convex, so Newton descends from above.
        u = newton(
            lambda u: (u**q + step * u - size) / (q * u ** (q - 1) + step),
            np.minimum(size / step, size ** (1 / q)),
        )
        return np.sign(z) * u, 1 / (q * u ** (q - 1) + step), np.sign(z) * u**q


def newton(correction, x):
    for _ in range(100):
        move = correction(x)
        x = x - move
        if np.all(np.abs(move) <= 1e-10 * x):
            break
    return x


def loss_of(loss):
    match loss.name:
        case "squared":
            return Piecewise(-np.inf, np.inf, kinked=False)
        case "huber":
            return Piecewise(-loss.k, loss.k, kinked=False)
        case "absolute":
            return Piecewise(-1.0, 1.0, kinked=True)
        case "quantile":
            return Piecewise(loss.level - 1, loss.level, kinked=True)
        case "logcosh":
            return LogCosh()
        case "power":
            return Power(loss.exponent)
    raise NotImplementedError(f"the oracle does not know the loss {loss.name!r}")


@dataclass
class Regulariser:
    """Σ_g weight_g·‖b_g‖ + Σ ridgeⱼ·bⱼ²/2, where coefficient j belongs to `group[j]`."""

    group: np.ndarray
    weight: np.ndarray
    ridge: np.ndarray

    def norms(self, b):
        return np.sqrt(np.add.reduceat(b * b, np.flatnonzero(np.diff(self.group, prepend=-1))))

    def value(self, b):
        return self.weight @ self.norms(b) + self.ridge @ (b * b) / 2

    def take_units(self, X):
        """Become the same penalty on b·units, for powers of two that bring X's groups near 1."""
        power = np.bincount(self.group, np.mean(X * X, axis=0).astype(float))
        power /= np.bincount(self.group)
        units = 2.0 ** np.round(np.log2(np.where(power > 0, power, 1)) / 2)
        self.weight, self.ridge = self.weight / units, self.ridge / units[self.group] ** 2
        return units[self.group]

    def share(self, z, step):
        """The share of each entry of z that the proximal map of the norms takes away."""
        return np.minimum(1, step * self.weight / np.maximum(self.norms(z), 1e-200))[self.group]

    def envelope_hessian(self, z, step):
        share = self.share(z, step)
        if len(self.weight) == len(z):
            return np.diag((share == 1) / step)
        direction = (share < 1) * z / np.maximum(self.norms(z), 1e-200)[self.group]
        radial = np.outer(direction, direction) * (self.group[:, None] == self.group)
        return share[:, None] * (np.eye(len(z)) - radial) / step


def regulariser_of(penalty, lam, p, weights=None, intercept=False):
    """For p coefficients, of which the last may be an intercept."""
    name = "none" if penalty is None else penalty.name
    lasso = penalty.l1_ratio if name == "elastic_net" else float(name.endswith("lasso"))
    ridge = 0.0 if name == "none" else 1 - lasso
    weights = np.append(np.ones(p - intercept) if weights is None else weights, [0.0] * intercept)
    group = np.arange(p) // (int(penalty.group_size) if name == "group_lasso" else 1)
    if intercept and p > 1:
        group[-1] = group[-2] + 1
    sizes = np.bincount(group)
    levels = lam * lasso * np.sqrt(sizes) * weights[np.cumsum(sizes) - 1]
    return Regulariser(group, levels, lam * ridge * weights)
