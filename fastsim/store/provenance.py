"""The software and machine that wrote a store."""

import platform
import sys
from datetime import UTC, datetime

from fastsim.version import __version__

LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "h5py")


def describe_environment() -> dict[str, str]:
    """The time, the platform, and the version of each numerical library that is loaded."""
    loaded = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    return {
        "created": timestamp(),
        "fastsim": __version__,
        "python": platform.python_version(),
        **loaded,
        "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
    }


def timestamp() -> str:
    """The present time in UTC, in ISO 8601."""
    return datetime.now(UTC).isoformat(timespec="seconds")
