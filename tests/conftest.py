import os
import tempfile
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def pytest_configure(config):
    """No test sees the user's cache. Compiled programs are kept in pytest's, for the next run."""
    scratch = tempfile.TemporaryDirectory(prefix="popdsl-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["POPDSL_CACHE"] = scratch.name
    if hasattr(config, "cache"):
        Path(scratch.name, "compiled").symlink_to(config.cache.mkdir("compiled"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data in ../shared is absent")
    return SHARED
