"""`select = "theory"`: the candidate with the least predicted risk.

Every run and every worker passes through here, so the predictions are imported only when needed.
"""

import json

from fastsim.study import AnyCell, Cell, CustomCell, Estimator, Model, Study
from fastsim.study.values import located, show
from fastsim.theory.budget import Watch, unwatched

_MOST_STUDIES = 16
_made: dict[str, list[dict[str, float]]] = {}
"""The choices for the latest studies, since a run, its replays and its workers all ask for them."""


def with_choices(study: Study, watch: Watch = unwatched) -> Study:
    """The study with each such cell replaced by the `Cell` that theory chooses.

    Raises `InputError` if theory cannot choose for one of them.
    """
    waiting = {index: found for index, cell in enumerate(study.cells) if (found := _parts(cell))}
    if not waiting:
        return study
    key = json.dumps(study.to_data() | {"replications": None}, sort_keys=True)
    choices = _made.get(key) or _choose(list(waiting.values()), study.seed, watch)
    if len(_made) >= _MOST_STUDIES:
        _made.clear()
    _made[key], cells = choices, list(study.cells)
    for (index, parts), chosen in zip(waiting.items(), choices, strict=True):
        cells[index] = Cell.of(*parts, chosen)
    return study.with_cells(cells)


def _parts(cell: AnyCell) -> tuple[CustomCell, Model, Estimator] | None:
    """What a `Cell` is made from, if this one waits for theory's choice."""
    model, method = cell.model, cell.method
    if isinstance(cell, CustomCell) and isinstance(model, Model) and isinstance(method, Estimator):
        return (cell, model, method) if method.select == "theory" else None
    return None


def _choose(
    waiting: list[tuple[CustomCell, Model, Estimator]], seed: int, watch: Watch
) -> list[dict[str, float]]:
    from fastsim.theory.candidates import best_candidate

    choices = []
    with watch(len(waiting), "tuned") as advance:
        for cell, model, method in waiting:
            with located(f"estimator {show(cell.estimator)}"):
                choices.append(best_candidate(cell, model, method, seed, advance))
            advance(1)
    return choices
