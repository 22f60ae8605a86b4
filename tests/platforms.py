"""Marks for the tests that need what only some systems have."""

import sys

import pytest

posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="needs fork, links, signals or limits that Windows lacks"
)
