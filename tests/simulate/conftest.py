import pytest

from tests.simulate.runs import run, study_file, use_blocks_of


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    return study_file(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def plain_run(small_study):
    """The path of the small study's store, as one thread writes it undisturbed."""
    return run(small_study, small_study.with_suffix(".h5"), threads=1).path


@pytest.fixture
def short_blocks(monkeypatch):
    use_blocks_of(64, monkeypatch)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.h5"
