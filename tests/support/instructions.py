"""Budgets of instructions for the short path."""

import platform
import re
from collections import Counter

import pytest

from support.paths import BUILD

TOLERANCE = 1.05


def require_the_budgets_compiler() -> None:
    """Another compiler or processor gives other counts, which say nothing of a change."""
    described = "".join(path.read_text() for path in BUILD.glob("CMakeFiles/*/CMakeCXXCompiler.*"))
    is_gcc_12 = re.search(r'COMPILER_ID "GNU"\)\nset\(CMAKE_CXX_COMPILER_VERSION "12\.', described)
    if platform.machine() != "x86_64" or not is_gcc_12:
        pytest.skip("the budgets are counts of GCC 12 on x86-64")


def instructions_by_file(profile: str) -> Counter[str]:
    """Of a profile that callgrind wrote with no compression."""
    counts: Counter[str] = Counter()
    file, is_inclusive = "", False
    for line in profile.splitlines():
        if line.startswith("ob="):
            file = line.rpartition("/")[2]
        elif re.fullmatch(r"\d+ \d+", line) and not is_inclusive:
            counts[file] += int(line.split()[1])
        is_inclusive = line.startswith("calls=")
    return counts
