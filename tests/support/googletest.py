"""Presents each GoogleTest case to pytest as a test of the CMakeLists.txt that builds it."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from support.needs import unavailable
from support.paths import BUILD, ROOT, SANITIZED_BUILD
from support.process import CommandFailed, run

TIMEOUT_SECONDS = 1800
SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1"}


def programs_of(cmake_file: Path) -> list[str]:
    return re.findall(r"^\s*railmpi_test\(\s*(\w+)", cmake_file.read_text(), re.MULTILINE)


def sanitized_programs() -> list[str]:
    """The programs that also run under the sanitizers: those of the folders in the list."""
    lines = (ROOT / "tests/sanitized.txt").read_text().splitlines()
    patterns = (f"{line}/CMakeLists.txt" for line in lines if line and not line.startswith("#"))
    files = (file for pattern in patterns for file in (ROOT / "tests").glob(pattern))
    return [name for file in files for name in programs_of(file)]


class Program:
    """Runs once, for all of its cases that are selected."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._outcomes: dict[str, dict[str, Any]] | None = None

    def case_names(self) -> list[str]:
        if not self.path.exists():
            return [self.path.name]  # A program that is not built must still show in the count.
        return list(self._run("--gtest_list_tests"))

    def outcome(self, case: str, selected: Iterable[str]) -> dict[str, Any]:
        if self._outcomes is None:
            try:
                self._outcomes = self._run(f"--gtest_filter={':'.join(selected)}")
            except CommandFailed as failure:
                self._outcomes = {}
                pytest.fail(str(failure), pytrace=False)
        if case not in self._outcomes:
            pytest.fail(f"{self.path.name} broke down; see its first failure", pytrace=False)
        return self._outcomes[case]

    def _run(self, option: str) -> dict[str, dict[str, Any]]:
        """The cases of its report, by their full names."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.json")
            command = [str(self.path), option, f"--gtest_output=json:{report}"]
            result = run(command, timeout=TIMEOUT_SECONDS, env=SANITIZER_OPTIONS, check=False)
            summary = json.loads(report.read_text(errors="replace")) if report.exists() else {}
        # A crash leaves no report, and a leak is found after it has been written.
        if result.returncode != 0 and not summary.get("failures"):
            raise CommandFailed(result, f"ended with status {result.returncode}")
        return {
            f"{suite['name']}.{case['name']}": case
            for suite in summary["testsuites"]
            for case in suite["testsuite"]
        }


class Suite(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        sanitized = sanitized_programs()
        for name in programs_of(self.path):
            yield from self._cases(Program(BUILD / "tests/bin" / name), "")
            if name in sanitized:
                program = Program(SANITIZED_BUILD / "tests/bin" / name)
                for case in self._cases(program, "[sanitized]"):
                    case.add_marker("sanitized")
                    case.add_marker("slow")
                    yield case

    def _cases(self, program: Program, suffix: str) -> Iterator[pytest.Item]:
        for name in program.case_names():
            case = Case.from_parent(self, name=name + suffix, program=program, case=name)
            if name.startswith("Slow/"):
                if suffix:
                    continue  # The sanitizers would take many times its memory.
                case.add_marker("slow")
            yield case


class Case(pytest.Item):
    def __init__(self, *, program: Program, case: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.program = program
        self.case = case

    def runtest(self) -> None:
        if not self.program.path.exists():
            unavailable(f"{self.program.path} is not built: run ./dev test --all")
        cases = (item for item in self.session.items if isinstance(item, Case))
        selected = (item.case for item in cases if item.program is self.program)
        outcome = self.program.outcome(self.case, selected)
        if failures := [failure["failure"] for failure in outcome.get("failures", ())]:
            pytest.fail("\n\n".join(failures), pytrace=False)
        if outcome["result"] != "COMPLETED":
            pytest.skip(f"{self.case}: {outcome['result'].lower()} by GoogleTest")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
