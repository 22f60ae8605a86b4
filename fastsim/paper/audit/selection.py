"""How near k and λ chosen from the data come to the best ones, as the tails grow heavier."""

from collections.abc import Iterator

import numpy as np

from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import GUIDE_COLOUR, series_look
from fastsim.losses import Huber
from fastsim.paper.audit.finding import Finding, listed, means, near
from fastsim.paper.audit.lab import Lab
from fastsim.paper.audit.model import design, noise, study
from fastsim.penalties import Lasso, Penalty, Ridge
from fastsim.study import Estimator

_N, _REPLICATIONS = 120, 60
_TAIL_INDICES = [1, 1.5, 3, 30]
_THRESHOLDS = [0.7, 1.5, 4]
_RULES = {
    f"{rule}, {criterion}": (rule, criterion)
    for criterion in ("absolute", "squared")
    for rule in ("cv", "loo")
}
_LAMS = {Ridge(): np.geomspace(0.05, 50, 10), Lasso(): np.geomspace(0.03, 1, 10)}
_MOST_EXCESS = 0.4


def data_driven(lab: Lab) -> Iterator[Finding]:
    """Each rule's mean error over the oracle's, on the same data sets and candidates."""
    ratios = {penalty.name: _over_the_oracle(lab, penalty) for penalty in _LAMS}
    with lab.figure("selection", len(ratios)) as panels:
        for axes, (penalty, by_rule) in zip(panels, ratios.items(), strict=True):
            axes.axhline(1, color=GUIDE_COLOUR)
            for index, (name, curve) in enumerate(by_rule.items()):
                axes.plot(_TAIL_INDICES, curve, label=name, **series_look(index))
            axes.set(xscale="log", xlabel=curves.axis_label("df"), title=f"Huber + {penalty}")
            axes.set_xticks(_TAIL_INDICES, map(str, _TAIL_INDICES))
            axes.set(ylabel="mean error over the oracle's")
    for name, (rule, criterion) in _RULES.items():
        shown = {penalty: by_rule[name] for penalty, by_rule in ratios.items()}
        yield Finding(
            "Section 6.2",
            f"Beyond the paper: k and lam chosen by {rule} on {criterion} error come within "
            f"{_MOST_EXCESS:.0%} of the best choice, whatever the tails.",
            f"At n = {_N} and tail indices {listed(_TAIL_INDICES)}, the mean error over the "
            "oracle's is "
            + "; ".join(f"{listed(curve, '.2f')} with a {key}" for key, curve in shown.items())
            + ".",
            near(list(shown.values()), 1, _MOST_EXCESS),
        )


def _over_the_oracle(lab: Lab, penalty: Penalty) -> dict[str, list[float]]:
    def estimator(rule: str, criterion: str | None = None) -> Estimator:
        loss, lams = Huber(_THRESHOLDS), _LAMS[penalty].tolist()  # type: ignore[arg-type]
        return Estimator(loss, penalty, lams, select=rule, criterion=criterion)

    rules = {name: estimator(*rule) for name, rule in _RULES.items()}
    estimators = rules | {"oracle": estimator("oracle")}
    sweep = study(design(_N), noise(_TAIL_INDICES), estimators, _REPLICATIONS)
    found = lab.run(f"selection_{penalty.name}", sweep)
    return {name: np.divide(means(found[name]), means(found["oracle"])).tolist() for name in rules}
