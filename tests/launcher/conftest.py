import pytest

from launcher.jobs import PROGRAMS, Job


@pytest.fixture(autouse=True)
def stand_in_for_ssh(monkeypatch):
    monkeypatch.setenv("RAILMPI_SSH", f"'{PROGRAMS / 'ssh'}'")


@pytest.fixture(params=["localhost", "far"])
def host(request):
    """Runs a test on this host, and through ssh."""
    return request.param


@pytest.fixture
def start(build):
    """start(*arguments) returns a running mpiexec, which does not outlive the test."""
    jobs = []

    def start_job(*arguments, before=(), **options):
        jobs.append(Job([*before, build / "bin/mpiexec", *arguments], **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.close()
