"""The UCX transport. tests/mpi runs MPI's semantics over it."""

import json

from support.paths import ROOT


def test_the_report_names_ucx_and_its_own_choice(mpiexec, compile_mpi, tmp_path):
    file = tmp_path / "report.json"
    program = compile_mpi(ROOT / "examples/heat.c")
    options = "--transport", "ucx", "-x", "UCX_TLS=tcp", "--report-file", file
    mpiexec("-n", 2, *options, program, 16, 5)
    report = json.loads(file.read_text())
    assert [name for name, size in report["bytes"].items() if size] == ["ucx"]
    assert [(row["device"], row["path"]) for row in report["rows"]] == [("lo", "tcp")]


def test_ucx_is_loaded_only_when_asked_for(mpiexec, misbehave):
    def loads_ucx(transport):
        job = mpiexec("-n", 2, "--transport", transport, "-x", "LD_DEBUG=files", misbehave)
        return "libucp.so" in job.stderr

    assert loads_ucx("ucx") and not loads_ucx("tcp")


def test_what_ucx_cannot_promise_is_refused(mpiexec, misbehave):
    job = mpiexec("-n", 2, "--transport", "ucx", "--require", "rdma", misbehave, check=False)
    assert job.returncode == 1 and "UCX_TLS=^tcp" in job.stderr
