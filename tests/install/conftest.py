import pytest

from support.process import run


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    run(["cmake", "--install", build, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")
