"""One self-contained HTML page about a store."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from fastsim.analysis import prose
from fastsim.analysis.failures import passed_on
from fastsim.analysis.measures import measure_of
from fastsim.analysis.selection import estimator_names
from fastsim.analysis.summary import summary_rows, summary_table
from fastsim.analysis.tables import Row
from fastsim.errors import InputError
from fastsim.files import file_format, replacing
from fastsim.store.reader import Store

# A longer table would only make the browser slow; `summary` has the rest.
MAX_TABLE_ROWS = 2000
ESTIMATORS_PER_FIGURE = 7

_CAPTIONS = {
    "risk": "The simulation, beside the large-n prediction where there is one.",
    "ratio": "The simulated mean over its prediction. Finite-size bias shows as a steady offset.",
    "heatmap": "The simulation over two swept keys.",
    "winner": "The best estimator over two swept keys.",
    "distribution": "How the replications of a cell are spread.",
    "trace": "The risk after each solver iteration, in the first few replications.",
    "timing": "How soon each solver nears its final risk, in the first few replications.",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fastsim.analysis"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Picture(NamedTuple):
    """A figure as the source of an `img` element."""

    source: str
    caption: str


def fill_template(name: str, **values: Any) -> str:
    """A template's HTML, in which every value is escaped."""
    return _TEMPLATES.get_template(name).render(values)


def write_report(store: Store, path: Path, metric: str | None) -> None:
    """Write the page, which refers to no other file and runs no script."""
    file_format(path, ("html", "htm"))
    with replacing(path) as file:
        file.write(_page(store, metric).encode())


def _page(store: Store, metric: str | None) -> str:
    rows = summary_rows(store, metric or "risk", range(len(store.cells)))
    tables = store.study_data["estimators"]
    return fill_template(
        "report.html",
        title=store.path.name,
        progress=prose.progress(store),
        metric=measure_of(metric or "risk").title,
        own_data="data" in store.study_data,
        messages=passed_on(store),
        warnings=prose.store_warnings(store) + prose.summary_warnings(rows),
        model=prose.describe_model(store.study_data),
        estimators={name: prose.describe_estimator(table) for name, table in tables.items()},
        pictures=list(_pictures(store, metric)) if store.completed else [],
        table=summary_table(_most_telling(rows)),
        omitted=max(0, len(rows) - MAX_TABLE_ROWS),
        provenance=store.provenance,
    )


def _most_telling(rows: list[Row]) -> list[Row]:
    """The rows that fit in the table, in order; those that agree with theory are left out first."""
    ranked = sorted(range(len(rows)), key=lambda index: rows[index]["verdict"] == "agrees")
    return [rows[index] for index in sorted(ranked[:MAX_TABLE_ROWS])]


def _pictures(store: Store, metric: str | None) -> Iterator[Picture]:
    from fastsim.analysis.plots.kinds import draw

    names, size = estimator_names(store), ESTIMATORS_PER_FIGURE
    groups = [names[start : start + size] for start in range(0, len(names), size)]
    for kind, caption in _CAPTIONS.items():
        for group in [names] if kind == "winner" else groups:
            try:
                figure = draw(store, kind, metric, estimators=group)
            except InputError:  # This kind has nothing to show of these estimators.
                continue
            image = io.BytesIO()
            figure.savefig(image, format="svg")
            encoded = base64.b64encode(image.getvalue()).decode()
            yield Picture(f"data:image/svg+xml;base64,{encoded}", caption)
