"""Setting up a random X: its routines and its memory."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastsim.designs.completion import BLOCK, COMPLETE_DENSE, COMPLETE_LAZY
from fastsim.designs.correlation import correlated_covariance
from fastsim.designs.covariance import CompiledCovariance, diagonal_covariance
from fastsim.designs.dense import DENSE, dense_layout
from fastsim.designs.design import DRAW_STATE, DesignMatrix, Draw
from fastsim.designs.form import Form
from fastsim.designs.given import explicit
from fastsim.designs.lazy import LAZY
from fastsim.designs.rounding import ROUNDING
from fastsim.designs.triangular import TRIANGULAR
from fastsim.jit.compiler import Routine
from fastsim.jit.matrices import as_matrix
from fastsim.jit.vectors import Vector, aligned, padded
from fastsim.model.covariance import Diagonal
from fastsim.sampling.chi import student_scales
from fastsim.sampling.entries import SAMPLERS
from fastsim.sampling.streams import new_stream


class _Engine(NamedTuple):
    """What depends on the engine. The last three are counts of float64 numbers."""

    products: Routine
    completion: Routine
    panel: int
    roughness: float
    wide: int
    tall: int
    scratch: int


class DrawnDesigns:
    """Makes a design of one form for each thread. They share the compiled Σ."""

    def __init__(self, form: Form) -> None:
        self.form = form

    def new(self, written: bool) -> DesignMatrix:
        """With an intercept, and with room to be `written` out. Unreached pages cost nothing."""
        form, engine = self.form, self._engine
        n, p = form.n, form.covariance.p
        draw = Draw(
            sampler=SAMPLERS[form.entries.name].address,
            entries_df=float(form.entries_df or 0),
            scale_sampler=student_scales.address if form.rows_df else 0,
            rows_df=float(form.rows_df or 0),
            capacity=form.capacity,
            triangular=form.triangular,
            completion=engine.completion.address if written else 0,
            explicit=explicit.address if written else 0,
            state=np.zeros(1, DRAW_STATE),
            stream=new_stream(),
            noise=aligned(n),
            row_scales=aligned(n if form.rows_df else 0),
            scaled=aligned(n if form.rows_df else 0),
            wide=aligned(engine.wide),
            tall=aligned(engine.tall),
            scratch=aligned((4, engine.scratch)),
            blocks=aligned(BLOCK * (max(n, p) + p) * written),
        )
        return DesignMatrix(
            routine=engine.products.address,
            n=n,
            p=p + 1,
            random=True,
            explicit=False,
            panel=engine.panel,
            rounding=ROUNDING[form.precision],
            roughness=engine.roughness,
            covariance=self._covariance,
            variances=self._variances,
            matrix=as_matrix(aligned((p + 1, n) if written else (0, 0))),
            draw=draw,
        )

    @cached_property
    def _engine(self) -> _Engine:
        form, n, p = self.form, self.form.n, self.form.covariance.p
        if not form.capacity:
            storage, *layout = dense_layout(n, p, form.entries)
            return _Engine(DENSE[storage], COMPLETE_DENSE[storage.exact], *layout)  # type: ignore[arg-type]
        numbers = (form.capacity + 1) * np.dtype(form.precision).itemsize // 4
        return _Engine(
            products=(TRIANGULAR if form.triangular else LAZY)[form.precision],
            completion=COMPLETE_LAZY[form.precision],
            panel=min(n, form.capacity + 1) if form.triangular else n,
            roughness=0.0,
            wide=numbers * padded(p),
            tall=numbers * padded(n),
            scratch=padded(max(n, p, form.capacity + 4)),
        )

    @cached_property
    def _covariance(self) -> CompiledCovariance:
        covariance = self.form.covariance
        if self.form.rotated or isinstance(covariance, Diagonal):
            return diagonal_covariance(covariance)
        return correlated_covariance(covariance, symmetric=not self.form.entries.gaussian)

    @cached_property
    def _variances(self) -> Vector:
        """With a last entry for an intercept."""
        covariance = self.form.covariance
        known = covariance.eigenvalues if self.form.rotated else covariance.diagonal
        variances = aligned(covariance.p + 1)
        variances[:-1], variances[-1] = np.where(known > 0, known, known.mean()), 1.0
        return variances
