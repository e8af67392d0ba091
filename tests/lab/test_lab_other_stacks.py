"""Another launcher, and UCX, between the guests."""

from support.paths import ROOT

HEAT = ROOT / "examples/heat.c"


def test_hydra_starts_a_job_over_rdma(lab, compile_for_lab, report):
    _, file = report.option
    settings = {"RAILMPI_REQUIRE": "rdma", "RAILMPI_REPORT_FILE": str(file)}
    hydra = "mpiexec.mpich", "-hosts", "host1,host2", "-ppn", 2, "-n", 4
    job = lab.guests[0].run(*hydra, compile_for_lab(HEAT), 16, 5, env=settings, timeout=240)
    assert "(correct)" in job.stdout and "railmpi" not in job.stderr
    assert set(report.bytes()) == {"shm", "rdma"}


def test_ucx_carries_the_traffic_between_hosts(lab, compile_for_lab, report):
    options = "--host", "host1:2,host2", "--transport", "shm,ucx", "-x", "UCX_TLS=tcp"
    job = lab.mpiexec(*options, *report.option, compile_for_lab(HEAT), 16, 5, timeout=240)
    assert "(correct)" in job.stdout
    assert set(report.bytes()) == {"shm", "ucx"}
