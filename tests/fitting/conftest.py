import pytest

from fastsim.fitting import arrays
from fastsim.fitting.arguments import checked_objective


@pytest.fixture
def change_ladders(monkeypatch):
    """Passes the rungs of each fit whose solver is named through a function."""
    whole = arrays._ladder

    def install(change):
        def ladder(*arguments):
            rungs = whole(*arguments)
            return rungs if arguments[-1].solver == "auto" else change(rungs)

        monkeypatch.setattr(arrays, "_ladder", ladder)
        checked_objective.cache_clear()  # An objective remembers its ladders.

    yield install
    checked_objective.cache_clear()


@pytest.fixture
def named_solvers_alone(change_ladders):
    """A rescue would hide a fault in the solver under test."""
    change_ladders(lambda rungs: rungs[:1])
