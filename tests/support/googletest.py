"""Presents each GoogleTest case to pytest as a test of the CMakeLists.txt that builds it."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support.needs import unavailable
from support.paths import BUILD, ROOT, SANITIZED_BUILD
from support.process import CommandFailed, Result, run

TIMEOUT_SECONDS = 300
SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1"}


def programs_of(cmake_file: Path) -> list[str]:
    return re.findall(r"^\s*railmpi_test\(\s*(\w+)", cmake_file.read_text(), re.MULTILINE)


def sanitized_programs() -> list[str]:
    """The programs that also run under the sanitizers: those of the folders in the list."""
    lines = (ROOT / "tests/sanitized.txt").read_text().splitlines()
    patterns = (f"{line}/CMakeLists.txt" for line in lines if line and not line.startswith("#"))
    files = (file for pattern in patterns for file in (ROOT / "tests").glob(pattern))
    return [name for file in files for name in programs_of(file)]


def run_with_report(program: Path, option: str) -> tuple[Result, list[dict[str, Any]]]:
    """Returns the program's output and the cases of its report, each under its full name."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [str(program), option, "--gtest_brief=1", f"--gtest_output=json:{report}"]
        result = run(command, timeout=TIMEOUT_SECONDS, env=SANITIZER_OPTIONS)
        suites = json.loads(report.read_text(errors="replace"))["testsuites"]
    return result, [
        {**case, "name": f"{suite['name']}.{case['name']}"}
        for suite in suites
        for case in suite["testsuite"]
    ]


class Suite(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        sanitized = sanitized_programs()
        for name in programs_of(self.path):
            yield from self._cases(BUILD / "tests/bin" / name, "")
            if name in sanitized:
                for case in self._cases(SANITIZED_BUILD / "tests/bin" / name, "[sanitized]"):
                    case.add_marker("sanitized")
                    yield case

    def _cases(self, program: Path, suffix: str) -> Iterator[pytest.Item]:
        names = [program.name]  # A program that is not built must still show in the count.
        if program.exists():
            names = [case["name"] for case in run_with_report(program, "--gtest_list_tests")[1]]
        for name in names:
            yield Case.from_parent(self, name=name + suffix, program=program, case=name)


class Case(pytest.Item):
    def __init__(self, *, program: Path, case: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._program = program
        self._case = case

    def runtest(self) -> None:
        if not self._program.exists():
            unavailable(f"{self._program} is not built: run ./dev test")
        _, (case,) = run_with_report(self._program, f"--gtest_filter={self._case}")
        if case["result"] != "COMPLETED":
            pytest.skip(f"{self._case}: {case['result'].lower()} by GoogleTest")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CommandFailed):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
