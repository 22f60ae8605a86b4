"""The fixed point of a sampled penalty side, with its standard error.

The search runs on one small batch, the pilot. Fresh draws then each give a Newton step from its
result, which is linear in them, so the steps average to an estimate with an ordinary error bar.
"""

import math

import numpy as np

from fastsim.study import Cell
from fastsim.theory.budget import Budget, OverBudget
from fastsim.theory.dominance import Curve, needs_averaging
from fastsim.theory.draws import Batch, Draws, basis_of
from fastsim.theory.fixed_point import Equations, Outcome, Proxy, Search, State
from fastsim.theory.quadrature import Array
from fastsim.theory.roots import NoFixedPoint
from fastsim.theory.sampled_side import SampledSide, paired, sampled_side
from fastsim.theory.spectrum import Directions

_STANDARD_ERROR_GOAL = 0.003
_BATCH_ENTRIES = 2**17
_LEAST_PAIRS, _ENOUGH_PAIRS, _MOST_PAIRS = 8, 32, 2**16
_DIFFERENCE = 0.02
# Rare departures from the centre need so many sightings, or so many pairs without one.
_ENOUGH_DEPARTURES, _PAIRS_FOR_RARE = 20, 8192
_TOO_RARE = "the error rests on departures from the centre that are too rare to sample"
# One search costs about as much as solving its pilot afresh this many times.
_SOLVES_PER_SEARCH = 5


class MonteCarlo:
    """Solves one cell's equations on draws that depend only on Σ and the seed.

    With `common_draws`, every cell of a dimension takes the same few draws. Their errors are then
    too large to report but nearly the same, which suits comparing cells.
    """

    def __init__(
        self, cell: Cell, seed: int, budget: Budget, dominant: Directions | None, common_draws: bool
    ) -> None:
        self._basis = basis_of(cell.covariance, min(cell.shrinkage.group_size, cell.p))
        self._delta, self._budget = self._basis.turned(cell.delta), budget
        self._pilot_draws, self._draws = (Draws(self._basis, seed, stream) for stream in (0, 1))
        self._loadings = None
        if dominant:
            self._loadings = self._basis.turned(dominant.vectors * np.sqrt(dominant.values))
        self._batch_pairs = max(2, min(_BATCH_ENTRIES // (2 * cell.p), 1024))
        self._common_pairs = min(max(2**15 // cell.p, _LEAST_PAIRS), 256) if common_draws else 0
        # Degrees of freedom of p and of n must not pass for equal.
        self._tolerance = min(max(abs(1 - cell.p / cell.n) / 10, 2e-4), 1e-2)

    def average(self, rule: list[tuple[Equations, float]], state: State) -> tuple[Outcome, float]:
        """The weighted mean of the rule's outcomes, and the standard error of its first field.

        Each node takes new draws, so their errors are independent.
        """
        heaviest = max(rule, key=lambda node: node[1])[0]
        pairs = self._common_pairs // 4 or self._pilot_pairs(heaviest.proxy(state)[0], len(rule))
        self._pilot = self._side(self._pilot_draws.take(pairs).balanced())
        search, budget = Search(self._pilot), self._budget
        total, variance, weight_left = np.zeros(3), 0.0, sum(weight for _, weight in rule)
        for done, (equations, weight) in enumerate(rule):
            before = budget.spent
            state = search.solve(equations, state, self._tolerance)[0]
            spare = budget.share - budget.spent - (budget.spent - before) * (len(rule) - done - 1)
            stop_at = budget.spent + spare * weight / max(weight_left, weight)
            means, error = self._estimate(equations, state, weight, stop_at)
            total += weight * means
            variance += (weight * error) ** 2
            weight_left -= weight
        return Outcome(*total.tolist()), math.sqrt(variance)

    def _side(self, batch: Batch) -> SampledSide:
        return sampled_side(self._basis, batch, self._delta, self._budget)

    def _pilot_pairs(self, proxy: Proxy, searches: int) -> int:
        """As many as a quarter of the budget affords; fewer do where each has many non-zeros."""
        before = self._budget.spent
        fitted = max(self._side(self._pilot_draws.take(2))(proxy).degrees_of_freedom, 1)
        pair_work = (self._budget.spent - before) / 2
        affordable = self._budget.share / (4 * searches * _SOLVES_PER_SEARCH * pair_work)
        least, most = min(128 / fitted, 16), min(8192 / fitted, 512, 2 * self._batch_pairs)
        return max(2, round(min(max(affordable, least), most)))

    def _estimate(
        self, equations: Equations, state: State, weight: float, stop_at: float
    ) -> tuple[Array, float]:
        """The outcome near `state`, and the standard error of its prediction error.

        It draws until that error meets the goal, or the work spent reaches `stop_at`.
        """
        steps = _Steps(equations, state, self._pilot, self._loadings, self._tolerance)
        least = self._common_pairs or max(_LEAST_PAIRS, round(_ENOUGH_PAIRS * weight))
        goal = _STANDARD_ERROR_GOAL / math.sqrt(weight)
        samples, controls = np.empty((3, 0)), np.empty((0, 2))
        wanted = least
        while wanted > 0:
            before, batch = self._budget.spent, self._draws.take(min(wanted, self._batch_pairs))
            samples = np.hstack([samples, steps.by_pair(self._side(batch))])
            controls = np.vstack([controls, batch.controls])
            count, wanted = len(controls), least - len(controls)
            if wanted > 0:
                continue
            means, error = _controlled_mean(samples, controls)
            seen = steps.unseen <= 0 or count >= _PAIRS_FOR_RARE
            precise = seen and error <= goal * means[0]
            if not (precise or self._common_pairs):
                pair_work = (self._budget.spent - before) / len(batch.controls)
                affordable = int((stop_at - self._budget.spent) / pair_work)
                wanted = min(count, affordable, _MOST_PAIRS - count)
        if not (seen or self._common_pairs or count >= _PAIRS_FOR_RARE // 4):
            raise OverBudget if math.isfinite(self._budget.limit) else NoFixedPoint(_TOO_RARE)
        return np.maximum(means, 0), math.hypot(error, steps.remainder(means))


class _Steps:
    """Turns fresh draws into estimates of the outcome at the fixed point near `state`."""

    def __init__(
        self,
        equations: Equations,
        state: State,
        pilot: SampledSide,
        loadings: Array | None,
        tolerance: float,
    ) -> None:
        self._equations, self._state, self._pilot = equations, state, pilot
        self._proxy, self._targets = self._at(state)
        self._outcome = np.array(pilot(self._proxy))
        self.unseen = min(pilot.departures(), 1)
        """How many more fresh draws must leave the centre before their spread means anything."""
        self._curve = (
            Curve(equations, pilot, state, tolerance) if self._averages(loadings) else None
        )
        slopes = self._slopes()
        self._gain = slopes[2:] @ np.linalg.inv(slopes[:2])

    def _averages(self, loadings: Array | None) -> bool:
        """Whether each draw needs its own fixed point."""
        if loadings is None:
            return False
        pilot, mean = self._pilot, self._outcome[0]
        parts = np.sum((pilot.errors @ loadings) ** 2, axis=1)
        if pilot.departures() < min(_ENOUGH_DEPARTURES, len(pilot.every) / 2):
            # A dominant direction can take rare draws far from the centre, unseen by the pilot.
            pilot(self._proxy._replace(noise=2 * self._proxy.noise))
            if pilot.departures():
                self.unseen = _ENOUGH_DEPARTURES
                return True
        return needs_averaging(self._equations, pilot, self._state, parts - parts.mean(), mean)

    def by_pair(self, side: SampledSide) -> Array:
        """Each pair's estimate of the fields of `Outcome`, as [field, pair]."""
        fields = side.by_pair(self._proxy)
        self.unseen -= side.departures()
        gaps = fields[[0, 2]] - self._targets[:, None]
        steps = fields - self._gain @ gaps
        if self._curve:
            # Each draw finds its own spread, and only the pilot's step is left to correct.
            # That counts for less where most spreads lie far below the one at which it was gauged.
            errors = paired(self._curve.fixed_points(side.by_draw, len(side.every)))
            share = min(errors[0].mean() / self._targets[0], 1)
            steps[:2] = errors - share * np.outer(self._gain[:2, 1], gaps[1])
        return steps

    def remainder(self, means: Array) -> float:
        """The size of the second-order term that a Newton step to `means` leaves out."""
        if self._curve or not means[0] > 0:
            return 0.0
        change = means[0] - self._outcome[0]
        return min(abs(self._gain[0, 0]), 1) * change**2 / (2 * max(means[0], self._outcome[0]))

    def _at(self, state: State) -> tuple[Proxy, Array]:
        """The proxy, and the prediction error and degrees of freedom that would make it fixed."""
        proxy, share = self._equations.proxy(state)
        return proxy, np.array([state.spread**2, share * self._equations.n])

    def _slopes(self) -> Array:
        """How the two gaps and then the outcome change in two directions, as [term, direction]."""
        state, share = self._state, self._targets[1] / self._equations.n
        # With next to no degrees of freedom, a relative change in the step would be lost in noise.
        longer = state._replace(step=state.step * (1 + _DIFFERENCE * max(1, 0.05 / share)))
        wider = state._replace(spread=state.spread * (1 + _DIFFERENCE))
        columns = []
        for proxy, targets in map(self._at, (wider, longer)):
            change = np.array(self._pilot(proxy)) - self._outcome
            columns.append([*(change[[0, 2]] - (targets - self._targets)), *change])
        return np.transpose(columns)


def _controlled_mean(samples: Array, controls: Array) -> tuple[Array, float]:
    """Each row's mean, adjusted by controls of mean zero, and the first's standard error."""
    count = len(controls)
    # The second control is skewed under a dominant eigenvalue, and would bias a small sample.
    regressors = np.column_stack([np.ones(count), controls[:, : 2 if count >= 128 else 1]])
    inverse = np.linalg.pinv(regressors.T @ regressors, rcond=1e-12, hermitian=True)
    coefficients = samples @ regressors @ inverse
    residuals = samples[0] - regressors @ coefficients[0]
    variance = residuals @ residuals / (count - regressors.shape[1])
    return coefficients[:, 0], math.sqrt(variance * inverse[0, 0])
