"""The Intel MPI Benchmarks, as conda-forge ships them: a binary with an RPATH to Intel MPI."""

import re

from support.paths import INTEL_MPI

PROGRAM = INTEL_MPI / "bin/IMB-MPI1"
ABSENT = "IMB-MPI1 is not installed: ./dev installs it where micromamba is on PATH"


def tables(output: str) -> dict[str, list[list[float]]]:
    """The rows of each benchmark. All but Barrier's start with the size and the repetitions."""
    _, *parts = re.split(r"^# Benchmarking (\w+).*$", output, flags=re.MULTILINE)
    found: dict[str, list[list[float]]] = {}
    for name, text in zip(parts[::2], parts[1::2]):
        rows = re.findall(r"^ +\d[\d. ]*$", text, re.MULTILINE)
        found.setdefault(name, []).extend([float(word) for word in row.split()] for row in rows)
    return found
