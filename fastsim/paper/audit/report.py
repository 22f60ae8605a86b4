"""Runs the experiments and writes down what they find."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fastsim.analysis.tables import write_csv
from fastsim.files import make_directory
from fastsim.paper.audit import (
    choices,
    concave,
    entries,
    formulas,
    large_n,
    large_noise,
    noise_law,
    powers,
    selection,
)
from fastsim.paper.audit.finding import Finding
from fastsim.paper.audit.lab import Lab

Experiment = Callable[[Lab], Iterable[Finding]]

EXPERIMENTS: tuple[Experiment, ...] = (
    powers.conjugate_domain,
    powers.threshold,
    powers.no_moments,
    noise_law.effective_variance,
    noise_law.concentration,
    noise_law.fisher_information,
    large_n.limits,
    large_noise.limits,
    large_noise.slow_penalties,
    large_noise.plateau,
    formulas.ridge,
    formulas.lasso,
    choices.crossover,
    choices.best_threshold,
    entries.light,
    entries.heavy,
    entries.heavy_rows,
    concave.regimes,
    selection.data_driven,
)


def audit(directory: Path, experiments: Sequence[Experiment] = EXPERIMENTS) -> list[Finding]:
    """The findings in the paper's order, which also go to `audit.csv` in `directory`."""
    make_directory(directory)
    findings = [finding for run in experiments for finding in _findings(run, Lab(directory))]
    findings.sort(key=lambda finding: finding.source.split()[1])
    write_csv([finding._asdict() for finding in findings], directory / "audit.csv")
    return findings


def as_text(findings: Iterable[Finding]) -> str:
    """One paragraph for each finding."""
    return "\n\n".join(
        f"{source}: {verdict.upper()}\n{_line('claim', claim)}\n{_line('measured', measurement)}"
        for source, claim, measurement, verdict in findings
    )


def _findings(experiment: Experiment, lab: Lab) -> list[Finding]:
    findings = list(experiment(lab))
    if lab.unconverged:
        verdict = f"no verdict ({lab.unconverged} fits did not converge)"
        return [finding._replace(verdict=verdict) for finding in findings]
    return findings


def _line(label: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=f"  {label:<10}", subsequent_indent=" " * 12)
