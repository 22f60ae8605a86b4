import signal

import pytest


@pytest.fixture
def ctrl_c_raises():
    """A shell's background job ignores Ctrl-C, and the tests may be one."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
