from html.parser import HTMLParser

import numpy as np
import pytest

from fastsim import Contaminated, Estimator
from tests.analysis.stores import HOSTILE_NAMES, huber_ridge, results_of, skewed, study_of


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def report_of(results, tmp_path):
    results.report(tmp_path / "report.html")
    return Page((tmp_path / "report.html").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_page_stands_alone_and_names_stay_text(tmp_path):
    results = results_of(
        tmp_path, study_of(dict.fromkeys(HOSTILE_NAMES, Estimator())), skewed(0, 30)
    )
    report = report_of(results, tmp_path)
    assert len(report.links) > 3
    assert all(link.startswith("data:") for link in report.links)
    for page in (report, Page(results._repr_html_())):
        assert set(HOSTILE_NAMES) <= set(page.texts)
        assert not page.tags & {"b", "script"}


def test_the_page_describes_the_model_and_warns(tmp_path):
    study = study_of({"huber": huber_ridge(k=[1, 2], center="prior")})
    results = results_of(tmp_path, study, skewed(0, 200), [1, 2], skip=[1])
    text = " ".join(report_of(results, tmp_path).texts)
    for phrase in (
        "n = 2000",
        "Student-t, with df = 1.5",
        "winsorised",
        "Huber loss and ridge penalty centred at the prior β₀, with k = 1 or 2",
        "100 of its 200 replications",
        "disagrees with the prediction: 1 cell of huber",
        results.store.provenance["created"],
    ):
        assert phrase in text


def test_the_page_tells_of_an_intercept_and_of_withheld_intervals(tmp_path):
    study = study_of({"ols": Estimator(intercept=True)}, law=Contaminated(1e-7, 1e6))
    text = " ".join(report_of(results_of(tmp_path, study, skewed(0, 50)), tmp_path).texts)
    assert "no penalty. It also fits an unpenalised intercept." in text
    assert "so that the mean may be far off: 1 cell of ols" in text


def test_an_empty_store_has_a_page_without_plots(tmp_path):
    page = report_of(results_of(tmp_path, study_of(), np.ones(5), skip=[0]), tmp_path)
    assert "img" not in page.tags
    assert "no data" in page.texts


def test_a_notebook_sees_a_few_cells_of_many(tmp_path):
    results = results_of(tmp_path, study_of(scale=list(range(1, 101))), skewed(0, 30))
    assert results._repr_html_().count("<tr>") == 1 + 12
    assert "100 cells, 30 replications" in repr(results)
