"""The quicker experiments of the audit."""

import csv

from fastsim.paper.audit import choices, formulas, large_noise, noise_law, powers
from fastsim.paper.audit.finding import FAILS, HOLDS, INCONCLUSIVE, near, positive
from fastsim.paper.audit.report import as_text, audit
from fastsim.theory.predict import predict_cell


def verdicts(findings):
    return [(finding.source, finding.verdict) for finding in findings]


def test_findings_come_in_the_papers_order_with_their_files(tmp_path):
    experiments = [
        choices.crossover,
        large_noise.slow_penalties,
        large_noise.plateau,
        noise_law.fisher_information,
        noise_law.effective_variance,
        powers.conjugate_domain,
    ]
    findings = audit(tmp_path, experiments)
    assert verdicts(findings) == [
        ("Definition 2.4", FAILS),
        ("Theorem 3.1(i)", HOLDS),
        ("Theorem 3.2", FAILS),
        ("Theorem 3.2", HOLDS),
        ("Theorem 3.3(iii)", FAILS),
        ("Theorem 3.7(2)", FAILS),
        ("Remark 3.8", HOLDS),
    ]
    # Student-t(ν) has Fisher information (ν + 1)/(ν + 3).
    assert f"{2.5 / 4.5:.4f}" in as_text(findings)
    with (tmp_path / "audit.csv").open(encoding="utf-8") as file:
        assert list(csv.DictReader(file)) == [finding._asdict() for finding in findings]
    assert (tmp_path / "crossover.png").stat().st_size > 0


def test_a_verdict_follows_the_measurement(tmp_path, monkeypatch):
    monkeypatch.setattr(formulas, "_STRENGTHS", [0.1, 1, 35])
    assert [found.verdict for found in audit(tmp_path, [formulas.ridge])] == [FAILS, FAILS, HOLDS]
    monkeypatch.setattr(formulas, "ridge_as_printed", lambda c: predict_cell(c, 1).prediction_error)
    assert [found.verdict for found in audit(tmp_path, [formulas.ridge])] == [HOLDS, FAILS, HOLDS]


def test_an_unconverged_fit_withholds_the_verdict(tmp_path):
    def failing(lab):
        lab.unconverged += 3
        return powers.conjugate_domain(lab)

    (finding,) = audit(tmp_path, [failing])
    assert finding.verdict == "no verdict (3 fits did not converge)"


def test_a_borderline_or_missing_measurement_is_inconclusive():
    values = (1.05, 1.15, 1.25, float("nan"))
    assert [near([1, x], 1, 0.1) for x in values] == [HOLDS, INCONCLUSIVE, FAILS, INCONCLUSIVE]
    assert [positive([9, x], 0.55) for x in values[:2]] == [INCONCLUSIVE, HOLDS]
    assert positive([9, 0.5], 0.55) == FAILS
