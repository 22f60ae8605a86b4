"""What a practitioner has to choose: Huber or transfer (Remark 3.8), and Huber's threshold."""

from collections.abc import Iterator

import numpy as np

from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import GUIDE_COLOUR, series_look
from fastsim.losses import Huber
from fastsim.paper.audit.finding import Finding, listed, means, near, positive
from fastsim.paper.audit.lab import Lab, draw_errors
from fastsim.paper.audit.model import HUBER, TAIL_INDEX, TRANSFER, design, noise, study
from fastsim.study import Estimator
from fastsim.theory.tune import tune

_N = 400
_DISTANCES = [0.25, 0.5, 0.75, 1, 1.25, 1.5, 2]
_TAIL_INDICES = [1.1, 1.3, TAIL_INDEX, 1.7, 1.9]
_GAMMAS = [0.05, 0.25, 0.5, 0.75, 0.9]


def crossover(lab: Lab) -> Iterator[Finding]:
    """Huber against transfer ridge, as the prior moves away from the truth."""
    estimators = {"Huber": HUBER, "transfer ridge": TRANSFER}
    found = lab.run("crossover", study(design(10_000), noise(), estimators, 24, _DISTANCES))
    huber, transfer = float(np.mean(means(found["Huber"]))), found["transfer ridge"]
    # Transfer's error is linear in the floor, and so in the squared distance.
    floor = float(np.interp(huber, means(transfer), [row["floor"] for row in transfer]))
    distance = float(np.interp(huber, means(transfer), np.square(_DISTANCES)) ** 0.5)
    with lab.figure("crossover") as (axes,):
        draw_errors(axes, found, "prior_distance", "Remark 3.8: Huber against transfer")
        axes.axvline(distance, color=GUIDE_COLOUR, linestyle="--", label="crossover")
        axes.set(xscale="linear", xlabel=r"distance of the prior, $\Vert \beta^* - \beta_0 \Vert$")
    yield Finding(
        "Remark 3.8",
        "Huber beats transfer once the prior's own error exceeds Huber's.",
        f"At n = 10000 they cross at a prior distance of {distance:.3g}, where the prior's error "
        f"is {floor:.3g} and Huber's is {huber:.3g}.",
        near(floor / huber, 1, 0.1),
    )


def best_threshold(lab: Lab) -> Iterator[Finding]:
    """The k that minimises the predicted risk without a penalty, with one point simulated."""
    laws = noise(_TAIL_INDICES)
    rows = tune(study(design(_N, gamma=_GAMMAS), laws, {"Huber": Estimator(Huber(1.0))}), "k")
    best = np.array([row["k"] for row in rows]).reshape(len(_GAMMAS), len(_TAIL_INDICES))
    at_paper = best[:, _TAIL_INDICES.index(TAIL_INDEX)]
    chosen = at_paper[_GAMMAS.index(0.5)]
    around = {"unpenalised Huber": Estimator(Huber(chosen * 2.0 ** np.arange(-2, 4)))}
    found = lab.run("best_threshold", study(design(_N), noise(), around, 400))
    with lab.figure("best_threshold", 2) as (left, right):
        for index, (alpha, column) in enumerate(zip(_TAIL_INDICES, best.T, strict=True), start=1):
            left.plot(_GAMMAS, column, label=rf"$\alpha$ = {alpha}", **series_look(index))
        left.set(xlabel=curves.axis_label("gamma"), ylabel="best threshold $k$")
        left.set(title="The best Huber threshold, predicted")
        draw_errors(right, found, "k", rf"Simulated at $\alpha = 1.5$, {_N} × {_N // 2}")
        right.set(yscale="linear")
        right.axvline(chosen, color=GUIDE_COLOUR, linestyle="--", label="predicted best")
    errors = means(found["unpenalised Huber"])[::2]
    yield Finding(
        "Section 6.2",
        "Left open: Huber has a best threshold k for each tail index and p / n.",
        f"Without a penalty it is {listed(at_paper)} at p / n = {listed(_GAMMAS)} for tail index "
        f"{TAIL_INDEX}, and {listed(best[_GAMMAS.index(0.5)])} at tail indices "
        f"{listed(_TAIL_INDICES)} for p / n = 0.5. A quarter of {chosen:.3g}, itself and four "
        f"times it give simulated errors {listed(errors)}.",
        positive([errors[0] / errors[1] - 1, errors[2] / errors[1] - 1], 0.01),
    )
