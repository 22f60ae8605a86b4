import pytest

from fastsim import Study

STUDY = """\
seed = 1
replications = 1000

[design]
n = 40
p = 20
covariance = "ar1"
rho = 0.5

[noise]
law = "student_t"
df = 1.5
winsorize = true
scale = [1, 10, 100]

[estimators.ols]

[estimators.robust]
loss = "huber"
k = [0.5, 1.5]
penalty = "ridge"
lam = 0.1
"""


@pytest.fixture
def read_edited(tmp_path):
    """Read the study above after replacing pieces of its text: old, new, old, new, …"""

    def read(*edits):
        text = STUDY
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / "study.toml"
        path.write_bytes(text.encode())
        return Study.from_toml(path)

    return read
