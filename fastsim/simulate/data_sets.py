"""Each replication's data as arrays, for the cells that are fitted to X written out."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastsim.designs.completion import written_out
from fastsim.designs.design import DesignMatrix, draw_afresh
from fastsim.designs.drawn import DrawnDesigns
from fastsim.errors import InputError
from fastsim.jit.compiler import in_place_kernel
from fastsim.jit.vectors import Table, Vector
from fastsim.sampling import streams
from fastsim.sampling.noise import draw_noise
from fastsim.simulate.plan import dense_form
from fastsim.study import AnyCell, DataPoint, Model
from fastsim.study.samples import DataSet, draw_data_set


class Drawn(NamedTuple):
    """A data set, with the noise that went into y and the `model` that knows its Σ.

    A built-in model's X needs no centring, and comes `with_ones` too.
    """

    X: Table
    y: Vector
    beta: Vector
    noise: Vector
    model: Model | DataSet
    with_ones: Table | None = None

    def errors(self, differences: Table) -> Vector:
        """eᵀΣe for each row e."""
        if isinstance(self.model, Model):
            return self.model.covariance.quadratic(differences)
        return np.array([self.model.quadratic(row) for row in differences])

    def covariance(self) -> Table:
        """Σ as a p × p array."""
        if isinstance(self.model, Model):
            return self.model.covariance.matrix()
        return self.model.covariance_matrix()


class ModelDraws:
    """The data at the points of a built-in model that share one design, as the dense engine's."""

    def __init__(self, model: Model, seed: int) -> None:
        form = dense_form(model)
        self._designs, self._seed = DrawnDesigns(form), seed
        self._key = streams.stream_key(seed, *form.purpose)
        self._own = threading.local()

    def draws(self, cells: list[AnyCell], numbers: range) -> Iterator[tuple[int, int, Drawn]]:
        """The row, the place in `cells` and the data of each fit. Later rows overwrite X."""
        if not hasattr(self._own, "design"):  # Fresh memory would cost more than the draw.
            self._own.design = self._designs.new(written=True)
        design, with_ones = self._own.design, self._own.design.matrix.data.T
        X = with_ones[:, :-1]
        for row, number in enumerate(numbers):
            _write_out(design, self._key, number)
            for place, cell in enumerate(cells):
                model = cell.model
                assert isinstance(model, Model)
                (unit,) = draw_noise(model.law, model.n, model.clip, self._seed, number, number + 1)
                noise = model.scale * unit
                y = model.true_intercept + X @ model.beta + noise
                yield row, place, Drawn(X, y, model.beta, noise, model, with_ones)


class UsersDraws:
    """The data at the points of the user's `Data`."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def draws(self, cells: list[AnyCell], numbers: range) -> Iterator[tuple[int, int, Drawn]]:
        """As `ModelDraws.draws`."""
        for row, number in enumerate(numbers):
            for place, cell in enumerate(cells):
                point = cell.model
                assert isinstance(point, DataPoint)
                sample = draw_data_set(point.data, cell.point, self._seed, number)
                X, y, beta, _ = sample
                if beta.size != point.p:
                    raise InputError(
                        f"{point.data.name} gave {beta.size} columns in replication {number} and "
                        f"{point.p} in replication 0; make p a grid, so that each cell has one"
                    )
                yield row, place, Drawn(X, y, beta, y - X @ beta, sample)


@in_place_kernel
def _write_out(design: DesignMatrix, key: streams.Key, replication: int) -> None:
    streams.start(design.draw.stream, key, replication)
    draw_afresh(design)
    written_out(design)
