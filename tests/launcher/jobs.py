"""Jobs that a test watches and disturbs while they run."""

import contextlib
import os
import select
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from support.process import Word

PROGRAMS = Path(__file__).parent / "programs"
PATIENCE_SECONDS = 30


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def status_field(process: int, name: str) -> str:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


class Job:
    """A running command. A mark in the environment tells its processes from all others."""

    def __init__(self, command: Sequence[Word], **options: Any) -> None:
        self._mark = uuid.uuid4().hex
        defaults: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, "TEST_JOB": self._mark},
            bufsize=0,
            start_new_session=True,
            **{**defaults, **options},
        )

    def read(self, size: int) -> bytes:
        assert self.process.stdout
        data = b""
        while len(data) < size:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], data
            chunk = self.process.stdout.read(size - len(data))
            assert chunk, data
            data += chunk
        return data

    def read_lines(self, count: int) -> list[str]:
        data = b""
        while data.count(b"\n") < count:
            data += self.read(1)
        return sorted(data.decode().splitlines())

    def finish(self) -> tuple[int, str, str]:
        out, err = self.process.communicate(timeout=PATIENCE_SECONDS)
        return self.process.returncode, (out or b"").decode(), (err or b"").decode()

    def processes(self) -> list[int]:
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark.encode() in (folder / "environ").read_bytes():
                    found.append(int(folder.name))
        return found

    def close(self) -> None:
        for process in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        with self.process:
            self.process.kill()
