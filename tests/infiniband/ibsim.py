"""Runs ibsim, and OpenSM and other programs on its nodes."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from infiniband.topology import Topology
from support import process
from support.needs import unavailable
from support.process import END_WITH_PARENT, Result, Word

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"


def wait_until(holds: Callable[[], bool], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)


def program(name: Word) -> str:
    return shutil.which(str(name), path=SEARCH_PATH) or unavailable(f"{name} is not installed")


class Subnet:
    """A context manager that ends all that it started. ibsim serves ten programs at a time."""

    def __init__(self, topology: Topology, folder: Path) -> None:
        self.folder = folder
        self._name = {"IBSIM_SOCKNAME": f"railmpi-{uuid.uuid4().hex[:12]}"}
        self._children: list[subprocess.Popen[bytes]] = []
        command = program("ibsim"), "-s", "topology"
        self._preload = str(next(Path("/usr/lib").glob("*/umad2sim/libumad2sim.so")))
        (folder / "topology").write_text(topology.text())
        self._ibsim = self._start(command, self._name, "ibsim.log")
        self._prompts = 1
        self._await_prompt()
        self.command("Attached")  # It reads its console only once it listens for programs.

    def __enter__(self) -> "Subnet":
        return self

    def __exit__(self, *failure: object) -> None:
        for child in reversed(self._children):
            child.kill()
            child.communicate()

    def command(self, line: str) -> None:
        """Types a line at ibsim's console, and waits until it is carried out."""
        assert self._ibsim.stdin is not None
        self._ibsim.stdin.write(f"{line}\n".encode())
        self._ibsim.stdin.flush()
        self._prompts += 1
        self._await_prompt()

    def run(self, host: str, *command: Word, **options: Any) -> Result:
        # Each program makes its /sys in the current folder.
        env = {**self._environment(host), **options.pop("env", {})}
        return process.run([program(command[0]), *command[1:]], env=env, cwd=self.folder, **options)

    def start(
        self, host: str, *command: Word, log: str, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        words = [program(command[0]), *map(str, command[1:])]
        return self._start(words, {**self._environment(host), **(env or {})}, log)

    def start_manager(self, host: str, *options: Word, until: str = "SUBNET UP") -> "Manager":
        """OpenSM, which looks at the subnet again only when told to."""
        state = self.folder / f"opensm-{host}"
        state.mkdir(exist_ok=True)
        (state / "conf").write_text("sweep_interval 0\nsweep_on_trap FALSE\nforce_log_flush TRUE\n")
        log = state / "log"
        log.write_text("")
        env = {"OSM_CACHE_DIR": str(state), "OSM_TMP_DIR": str(state)}
        words: list[Word] = ["opensm", "-F", state / "conf", "-f", log, *options]
        manager = Manager(self.start(host, *words, log=f"opensm-{host}/output", env=env), log)
        wait_until(lambda: until in log.read_text(errors="replace"), f"OpenSM's '{until}'")
        return manager

    def _environment(self, host: str) -> dict[str, str]:
        return {**self._name, "LD_PRELOAD": self._preload, "SIM_HOST": host}

    def _start(
        self, words: Sequence[str], env: Mapping[str, str], log: str
    ) -> subprocess.Popen[bytes]:
        with open(self.folder / log, "wb") as output:
            child = subprocess.Popen(
                [*END_WITH_PARENT, *words],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env={**os.environ, **env},
            )
        self._children.append(child)
        return child

    def _await_prompt(self) -> None:
        log = self.folder / "ibsim.log"

        def prompted() -> bool:
            assert self._ibsim.poll() is None, log.read_text(errors="replace")
            return log.read_bytes().count(b"sim> ") >= self._prompts

        wait_until(prompted, "ibsim's prompt")


class Manager:
    def __init__(self, child: subprocess.Popen[bytes], log: Path) -> None:
        self._child = child
        self._log = log

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._child.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
