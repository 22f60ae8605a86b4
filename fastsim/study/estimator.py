"""A built-in estimator, and the candidates among which a rule may choose."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from fastsim.errors import InputError
from fastsim.losses import LOSSES, Loss, Quantile, Squared
from fastsim.losses.traits import is_sharp
from fastsim.penalties import PENALTIES, ConcavePenalty, GroupLasso, Penalty
from fastsim.study.parts import Part, at_point, checked_component
from fastsim.study.values import Grid, Words, choice, choices, flag, points_of, swept

SOLVERS = ("auto", "cd", "irls", "cg", "amp")
RULES = ("cv", "loo", "oracle", "theory")
CRITERIA = ("absolute", "squared", "quantile")
DEFAULT_LAMS = 50
WEIGHT_KEYS = ("lam", "lam_tilde")


@dataclass(frozen=True)
class Estimator(Part):
    """argmin of mean(loss(y − Xβ)) + lam·penalty(β − c), where c is the "origin" or the "prior".

    `lam_tilde` in place of `lam` adapts the penalty to the noise: lam = lam_tilde·σₙ². An
    `intercept` is fitted beside β, and is never penalised nor counted in an error.

    With `select` the grids are candidates, of which "cv" (in 5 `folds`), "loo", "oracle" or
    "theory" picks one; `lam` may then be left out. The first two go by the mean of a `criterion` on
    the held-out residuals: "absolute", "squared" or, under that loss, "quantile".
    """

    loss: Loss = field(default_factory=Squared)
    penalty: Penalty | None = None
    lam: Grid | None = None
    lam_tilde: Grid | None = None
    center: str = "origin"
    solver: Words = "auto"
    intercept: bool = False
    _: KW_ONLY
    select: str | None = None
    folds: int | None = None
    criterion: str | None = None

    def __post_init__(self) -> None:
        self._set(loss=checked_component("loss", self.loss, Loss, LOSSES))
        if self.penalty is not None:
            self._set(penalty=checked_component("penalty", self.penalty, Penalty, PENALTIES))
        if self.select is None or self.lam is not None or self.lam_tilde is not None:
            self._require(*WEIGHT_KEYS, when=self.penalty is not None, reason="a penalty")
        self._check_numbers()
        self._set(center=choice("center", self.center, ("origin", "prior")))
        self._set(solver=choices("solver", self.solver, SOLVERS))
        self._set(intercept=flag("intercept", self.intercept))
        self._check_selection()

    @property
    def finds_lams(self) -> bool:
        """Whether the candidates for λ are left to the rule."""
        return self.penalty is not None and self.lam is None and self.lam_tilde is None

    @property
    def candidate_grids(self) -> dict[str, tuple[Any, ...]]:
        """The grids that the rule chooses from."""
        grids = swept(self.settings()) if self.select else {}
        return {key: grid for key, grid in grids.items() if key != "solver"}

    @property
    def chosen_keys(self) -> list[str]:
        """The keys to which the rule gives a value."""
        return [*self.candidate_grids, *["lam"] * self.finds_lams]

    @property
    def choice_columns(self) -> list[str]:
        """The columns of the results that say what the rule chose."""
        on_default_grid = self.finds_lams and self.select != "theory"
        return [*(f"chosen_{key}" for key in self.chosen_keys), *["lam_position"] * on_default_grid]

    def at(self, point: Mapping[str, Any]) -> Estimator:
        """The estimator with each of its grids that the point names at that one value."""
        values = self.settings() | dict(point)
        own = {key: point[key] for key in (*WEIGHT_KEYS, "solver") if key in point}
        penalty = at_point(self.penalty, values) if self.penalty else None
        return replace(self, loss=at_point(self.loss, values), penalty=penalty, **own)

    def families(self) -> Iterator[tuple[dict[str, Any], Loss, Penalty | None]]:
        """Each crossing of the candidates' keys other than λ, with its loss and its penalty."""
        grids = {key: grid for key, grid in self.candidate_grids.items() if key not in WEIGHT_KEYS}
        for values in itertools.product(*grids.values()):
            point = dict(zip(grids, values, strict=True))
            settings = self.settings() | point
            penalty = at_point(self.penalty, settings) if self.penalty else None
            yield point, at_point(self.loss, settings), penalty

    def _check_selection(self) -> None:
        if self.select is not None:
            self._set(select=choice("select", self.select, RULES))
        held_out = self.select in ("cv", "loo")
        if self.select == "cv" and self.folds is None:
            self._set(folds=5)
        if held_out and self.criterion is None:
            self._set(criterion="quantile" if isinstance(self.loss, Quantile) else "absolute")
        self._require("folds", when=self.select == "cv", reason='select = "cv"')
        self._require("criterion", when=held_out, reason='select = "cv" or "loo"')
        if isinstance(self.folds, tuple):
            raise InputError("folds takes one number; give each number its own estimator")
        if held_out:
            able = CRITERIA if isinstance(self.loss, Quantile) else CRITERIA[:2]
            self._set(criterion=choice("criterion", self.criterion, able))
        if self.select is not None:
            self._check_candidates()

    def _check_candidates(self) -> None:
        if not self.finds_lams and all(len(grid) == 1 for grid in self.candidate_grids.values()):
            raise InputError(
                f'select = "{self.select}" has nothing to choose from: list two or more values of '
                "lam, k or another parameter, or give a penalty and leave lam out"
            )
        if isinstance(self.loss, Quantile) and len(points_of(self.loss.level)) > 1:
            raise InputError(
                "select cannot choose level, as each level estimates another quantile; give each "
                "level its own estimator"
            )
        if self.select == "loo":
            for _, loss, penalty in self.families():
                if unserved := _beyond_leave_one_out(loss, penalty):
                    raise InputError(f'select = "loo" cannot serve {unserved}; use select = "cv"')


def _beyond_leave_one_out(loss: Loss, penalty: Penalty | None) -> str:
    if is_sharp(loss):
        return f"the {loss.name} loss, whose curvature is unbounded"
    if isinstance(penalty, GroupLasso | ConcavePenalty):
        return f"the {penalty.name} penalty, as it needs a ridge, a lasso or an elastic net"
    return ""
