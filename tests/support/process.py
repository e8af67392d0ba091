"""Runs commands so that none outlives its time limit and every failure shows its output."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

Word = str | int | Path
Result = subprocess.CompletedProcess[str]

SHOWN_CHARACTERS = 6000
GRACE_SECONDS = 3
# A command has a session of its own, so a signal that kills the tests would miss it.
END_WITH_PARENT = "/usr/bin/setpriv", "--pdeathsig", "TERM", "--"


class CommandFailed(AssertionError):
    """A command that had to succeed failed or ran out of time."""

    def __init__(self, result: Result, reason: str) -> None:
        super().__init__(
            f"{shlex.join(result.args)}\n{reason}\n"
            f"--- stdout\n{_abridge(result.stdout)}\n--- stderr\n{_abridge(result.stderr)}"
        )


def run(
    command: Sequence[Word],
    *,
    timeout: float = 60,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
    check: bool = True,
    cwd: Path | None = None,
) -> Result:
    """Runs `command` with `env` added to the environment. Line ends are not translated."""
    words = [str(word) for word in command]
    process = subprocess.Popen(
        [*END_WITH_PARENT, *words],
        stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        start_new_session=True,
    )
    try:
        output = process.communicate(None if input is None else os.fsencode(input), timeout)
    except subprocess.TimeoutExpired:
        result = _result(words, process, _stop(process))
        raise CommandFailed(result, f"did not end within {timeout} s") from None
    except BaseException:
        _stop(process)
        raise
    result = _result(words, process, output)
    if check and result.returncode != 0:
        raise CommandFailed(result, f"ended with status {result.returncode}")
    return result


def _stop(process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
    """Ends the process's group, politely at first, and returns what it has written."""
    output = b"", b""
    for number in signal.SIGTERM, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        try:
            return process.communicate(timeout=GRACE_SECONDS)
        except subprocess.TimeoutExpired as expired:
            output = expired.stdout or b"", expired.stderr or b""
    return output


def _result(
    words: list[str], process: subprocess.Popen[bytes], output: tuple[bytes, bytes]
) -> Result:
    return subprocess.CompletedProcess(words, process.returncode, *map(os.fsdecode, output))


def _abridge(text: str) -> str:
    half = SHOWN_CHARACTERS // 2
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"
