import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

MODEL = '[noise]\nlaw = "gaussian"\n[estimators.ols]\n'
FROM_FILE = '[design]\nn = 10\np = 5\ncovariance = "file"\npath = "{}"\n' + MODEL
MANY = "{ linspace = [1, 2, 1000] }"
STUDIES = {
    "from 1 to 100,000,000": "[design]\nn = 1e12\np = 5\n" + MODEL,
    "from 1 to 10,000,000": "[design]\nn = 10\np = 1e9\n" + MODEL,
    "gives p = 10000000000": "[design]\nn = 1e8\ngamma = 100\n" + MODEL,
    "the count of n.linspace": "[design]\nn = { linspace = [1, 9, 1e12] }\np = 5\n" + MODEL,
    "cross into 1,000,000,000 cells": f"[design]\nn = 10\ngamma = {MANY}\n{MODEL}"
    f"[signal]\nnorm = {MANY}\nprior_distance = {MANY}",
    "split the study": f"[design]\nn = 10\np = 1e6\n{MODEL}[signal]\nnorm = {MANY}",
    "replications = 1e+18": "replications = 1e18\n[design]\nn = 10\np = 5\n" + MODEL,
    "the limit is 4,000,000": "#" * 5_000_000,
    "the limit is 1,000,000,000": FROM_FILE.format("huge.csv"),
    "20000 × 20000; the limit is p = 10,000": FROM_FILE.format("bytes.npy"),
    "too large; the limit is p = 10,000": FROM_FILE.format("wide.csv"),
    "lines of 5,000,000 characters": FROM_FILE.format("one_line.csv"),
}
READ_UNDER_A_MEMORY_CAP = """
import json, resource, sys
from fastsim import InputError, Study
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
for path in sys.argv[1:]:
    try:
        Study.from_toml(path)
    except InputError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and an address-space cap")
def test_input_past_a_limit_is_refused_within_two_gigabytes(tmp_path, monkeypatch):
    for name, size in (("huge.csv", 3 * 10**9), ("one_line.csv", 9 * 10**8)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    np.lib.format.open_memmap(tmp_path / "bytes.npy", "w+", np.int8, (20_000, 20_000))
    (tmp_path / "wide.csv").write_text(("1," * 20_000 + "\n") * 5)
    paths = [tmp_path / f"{index}.toml" for index in range(len(STUDIES))]
    for path, text in zip(paths, STUDIES.values(), strict=True):
        path.write_text(text)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    command = [sys.executable, "-c", READ_UNDER_A_MEMORY_CAP, *paths]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    for expected, line in zip(STUDIES, output.splitlines(), strict=True):
        assert expected in json.loads(line)
