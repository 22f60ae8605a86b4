"""Each of the paper's claims beside a measurement, with a verdict computed from it."""

from pathlib import Path


def run_audit(directory: Path) -> str:
    """Run every experiment and return the findings as text.

    `directory` gets the stores, the figures and `audit.csv`. Stores already there are resumed.
    """
    from fastsim.paper.audit.report import as_text, audit

    return as_text(audit(Path(directory)))
