"""The values of `--metric`: what each is called, how its tail behaves and which way is better."""

from enum import Enum, auto
from typing import NamedTuple

from fastsim.analysis.estimates import Sample
from fastsim.errors import InputError
from fastsim.store.reader import Store
from fastsim.study.values import choice, find

CHOSEN = "chosen_"
SMALLER, LARGER = 1, -1


class Kind(Enum):
    """How a metric grows when a fit goes wrong."""

    SQUARE = auto()  # as ‖e‖²
    NORM = auto()  # as ‖e‖
    COUNT = auto()
    INTERCEPT = auto()
    OTHER = auto()


class Measure(NamedTuple):
    """A metric. `sign` times it is better when smaller; 0 means that no value is better."""

    name: str
    words: str
    kind: Kind = Kind.OTHER
    sign: int = 0
    symbol: str = ""
    tex: str = ""  # the symbol, in what both LaTeX and Matplotlib can set

    @property
    def title(self) -> str:
        """Its words and its symbol, as plain text."""
        return f"{self.words} {self.symbol}".strip()

    @property
    def is_error(self) -> bool:
        """Whether it is a size of β̂ − β*."""
        return self.kind in (Kind.SQUARE, Kind.NORM)


_SQUARE, _NORM = (Kind.SQUARE, SMALLER), (Kind.NORM, SMALLER)
MEASURES = {
    each.name: each
    for each in (
        Measure("risk", "risk", *_SQUARE, "eᵀΣe/p", r"e^\top \Sigma e \,/\, p"),
        Measure("prediction_error", "prediction error", *_SQUARE, "eᵀΣe", r"e^\top \Sigma e"),
        Measure("l2_error", "estimation error", *_SQUARE, "‖e‖²", r"\Vert e \Vert^2"),
        Measure("l2_norm", "estimation error", *_NORM, "‖e‖", r"\Vert e \Vert"),
        Measure("l1_error", "estimation error", *_NORM, "‖e‖₁", r"\Vert e \Vert_1"),
        Measure("true_positives", "true positives", Kind.COUNT, LARGER),
        Measure("false_positives", "false positives", Kind.COUNT, SMALLER),
        Measure("intercept", "intercept", Kind.INTERCEPT),
        Measure("backward_error", "backward error"),
        Measure("lam_position", "position of λ on its grid"),
    )
}
_NOT_OF_THE_FIT = ("status", "noise_energy")


def measure_of(metric: str) -> Measure:
    """What is known of a metric."""
    return MEASURES.get(metric) or Measure(metric, metric.replace("_", " ", 1))


def metric_names(store: Store) -> list[str]:
    """The metrics that a store holds, or that follow from those."""
    names = ("risk", "prediction_error", "l2_error", "l2_norm", *store.metrics)
    return [name for name in dict.fromkeys(names) if name not in _NOT_OF_THE_FIT]


def stored_metric(store: Store, word: str) -> str:
    """The metric that the user named; raises `InputError` if the store has no such one."""
    names = metric_names(store)
    if not find(word, names) and (known := find(word, MEASURES)):
        old = store.format_version < 2
        why = "an earlier fastsim wrote it" if old else "that applies to none of its estimators"
        raise InputError(f"{store.path} holds no {known}, as {why}; it has {', '.join(names)}")
    return choice("metric", word, names)


def read_metric(store: Store, metric: str, index: int, limit: int | None = None) -> Sample:
    """One cell's values, or the first `limit` of them."""
    if metric == "prediction_error":
        return store.read("risk", index, limit) * store.cells[index].description["p"]
    if metric == "l2_norm" and metric not in store.layout.columns:
        return store.read("l2_error", index, limit) ** 0.5
    return store.read(metric, index, limit).astype(float, copy=False)
