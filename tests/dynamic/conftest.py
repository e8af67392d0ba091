import pytest

from launcher.jobs import PROGRAMS


@pytest.fixture(autouse=True)
def stand_in_for_ssh(monkeypatch):
    monkeypatch.setenv("RAILMPI_SSH", f"'{PROGRAMS / 'ssh'}'")
    monkeypatch.setenv("HOSTNAME", "here")
