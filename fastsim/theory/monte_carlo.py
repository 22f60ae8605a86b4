"""The fixed point of a sampled penalty side, with its standard error.

The search runs on one small batch. Fresh batches then each give a Newton step from its result,
which is linear in their draws, so the steps average to an estimate with an ordinary error bar.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np

from fastsim.study import Cell
from fastsim.theory.fixed_point import Equations, Outcome, Search, State
from fastsim.theory.quadrature import Array
from fastsim.theory.sampled_side import Batch, SampledSide, geometry_of

_MOST_BATCHES = 32
# A standard error needs this many pairs of draws, or batches where those hold very few.
_ENOUGH_PAIRS, _ENOUGH_BATCHES = 32, 4
_DIFFERENCE = 0.02
_NEGLIGIBLE = 1e-6


class MonteCarlo:
    """Solves one cell's equations on draws that depend only on the seed and the dimension."""

    def __init__(self, cell: Cell, seed: int) -> None:
        self._geometry = geometry_of(cell.covariance, min(cell.shrinkage.group_size, cell.p))
        self._delta, self._seed = cell.delta, seed
        self._pilot = SampledSide(self._geometry, self._batch(0), self._delta)
        self._search = Search(self._pilot)
        self._batches_used = 0
        # Degrees of freedom of p and of n must not pass for equal.
        self._tolerance = min(max(abs(1 - cell.p / cell.n) / 10, 2e-4), 3e-3)

    def search(self, equations: Equations, start: State) -> State:
        """The fixed point on the first batch alone."""
        return self._search.solve(equations, start, self._tolerance)[0]

    def estimate(self, equations: Equations, state: State, goal: float) -> tuple[Outcome, float]:
        """The outcome near `state` and the standard error of its prediction error.

        It draws batches until that is within `goal`, relatively, or its budget is spent. Each call
        takes new draws, so the errors of successive calls are independent.
        """
        proxy, share = equations.proxy(state)
        pilot = self._pilot(proxy)
        slopes = self._slopes(equations, state, pilot)
        gain = slopes[2:] @ np.linalg.inv(slopes[:2])
        steps, controls = [], []
        # Draws that all stay at the centre have no spread, even if the search's own did leave it.
        representative = pilot.degrees_of_freedom < _NEGLIGIBLE
        for count, batch in enumerate(self._fresh_batches(), start=1):
            fields = SampledSide(self._geometry, batch, self._delta).by_pair(proxy)
            terms = _terms(fields, state, share * equations.n)
            steps.append(terms[2:] - gain @ terms[:2])
            controls.append(batch.surplus)
            representative |= fields[2].max() > _NEGLIGIBLE
            if count >= _ENOUGH_BATCHES or count * len(batch.surplus) >= _ENOUGH_PAIRS:
                means, error = _controlled_mean(np.hstack(steps), np.concatenate(controls))
                if representative and error <= goal * means[0]:
                    break
        return Outcome(*np.maximum(means, 0).tolist()), error

    def _slopes(self, equations: Equations, state: State, outcome: Outcome) -> Array:
        """How `_terms` changes along two independent directions, as [term, direction]."""

        def terms_at(state: State) -> Array:
            proxy, share = equations.proxy(state)
            return _terms(np.array(self._pilot(proxy)), state, share * equations.n)

        # With next to no degrees of freedom, a relative change in the step would be lost in noise.
        share = equations.proxy(state)[1]
        longer = state._replace(step=state.step * (1 + _DIFFERENCE * max(1, 0.05 / share)))
        wider = state._replace(spread=state.spread * (1 + _DIFFERENCE))
        here = _terms(np.array(outcome), state, share * equations.n)
        return np.column_stack([terms_at(wider) - here, terms_at(longer) - here])

    def _fresh_batches(self) -> Iterator[Batch]:
        for _ in range(_MOST_BATCHES):
            self._batches_used += 1
            yield self._batch(self._batches_used)

    def _batch(self, number: int) -> Batch:
        # Small batches are worth keeping for the next cell; large ones would fill the memory.
        make = _kept_batch if len(self._delta) <= 10_000 else Batch
        return make(self._geometry, self._seed, number)


_kept_batch = functools.lru_cache(maxsize=200)(Batch)


def _terms(fields: Array, state: State, degrees_of_freedom: float) -> Array:
    """The two equations' gaps, followed by the fields of `Outcome` themselves."""
    gaps = [fields[0] - state.spread**2, fields[2] - degrees_of_freedom]
    return np.stack([*gaps, *fields])


def _controlled_mean(samples: Array, control: Array) -> tuple[Array, float]:
    """Each row's mean, adjusted by a control of mean zero, and the first's standard error."""
    means, centred = samples.mean(axis=1), control - control.mean()
    deviations = samples - means[:, None]
    slopes = deviations @ centred / (centred @ centred)
    residuals = deviations[0] - slopes[0] * centred
    error = math.sqrt(residuals @ residuals / ((len(control) - 2) * len(control)))
    return means - slopes * control.mean(), error
