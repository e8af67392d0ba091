"""Files that the guests share through a real NFS server."""

from pathlib import Path

import pytest

from lab import nfs
from support.needs import unavailable

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(lab):
    if missing := nfs.missing_tools():
        unavailable(f"the lab lacks {', '.join(missing)}, which ./dev test --all installs")
    with nfs.serving(lab):
        yield


@pytest.mark.parametrize(
    "options, ranks",
    [*((version, ranks) for version in nfs.VERSIONS for ranks in (2, 5)), ("vers=3,nolock", 2)],
)
def test_shared_files(lab, server, compile_for_lab, options, ranks):
    program = compile_for_lab(Path(__file__).with_name("nfs_files.c"), flags=("-O1",))
    with nfs.mounted(lab, options):
        job = nfs.run_in_new_folder(lab, program, ranks)
    assert (job.returncode, job.stdout, job.stderr) == (0, "", "")
