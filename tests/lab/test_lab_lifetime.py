"""The lab itself."""

import subprocess
import sys
from pathlib import Path

from support.paths import ROOT
from support.waiting import once_empty

OWNER = """
import sys
from lab.cluster import Lab
lab = Lab.start(1)
print(lab.switch.folder, lab.guests[0].run("hostname").stdout, sep="\\n", end="", flush=True)
sys.stdin.read()
"""


def processes_naming(text):
    def names(process):
        try:
            return text.encode() in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if names(process)]


def test_a_second_lab_ends_with_its_killed_owner_and_spares_the_first(lab):
    command = [sys.executable, "-c", OWNER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT / "tests", **pipes) as owner:
        folder, name = (owner.stdout.readline().strip() for _ in range(2))
        running = processes_naming(folder)
        owner.kill()
        owner.wait()
    assert name == "host1" and running
    assert once_empty(lambda: processes_naming(folder)) == []
    assert not Path(folder).exists()
    assert lab.guests[0].run("ssh", "host2", "hostname").stdout == "host2\n"
