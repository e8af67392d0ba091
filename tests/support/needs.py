"""What a test does when the machine lacks something that it needs."""

import os
from pathlib import Path
from typing import NoReturn

import pytest


def unavailable(reason: str) -> NoReturn:
    """Skips the test, except in CI, where every test must run."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def installed(pattern: str, package: str) -> Path:
    """The file under /usr that matches."""
    for path in Path("/usr").glob(pattern):
        return path
    unavailable(f"/usr/{pattern} is not installed: ./dev test installs {package}")
