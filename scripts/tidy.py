"""Runs clang-tidy in parallel, once on each source, and prints each finding once.

Sources that the build compiles as one unit are checked as one, which takes a quarter of the time.

usage: tidy.py BUILD FILE...
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = "clang-tidy-22"
CLANG = "clang++-22"
# The build's own compiler judges warnings and generates code.
IGNORED_FLAGS = re.compile(r"-[WOgf].*|-c|-mtls-dialect=.*")
# Parsing these anew for each source would double the time.
STANDARD = "-std=c++20"
COMMON_HEADERS = (
    "algorithm array chrono deque functional map memory optional set span string unordered_map"
    " variant vector fmt/format.h"
).split()


class Unit(NamedTuple):
    sources: list[Path]
    flags: list[str]


def generate_headers(build: Path) -> None:
    """Makes what the compilations wait for, without the compilations."""
    ninja = ["ninja", "-C", str(build)]
    subprocess.run([*ninja, "build.ninja"], check=True, stdout=subprocess.DEVNULL)
    listing = subprocess.check_output([*ninja, "-t", "targets", "all"], text=True)
    targets = re.findall(r"^(cmake_object_order_depends_target_\S+):", listing, re.MULTILINE)
    subprocess.run([*ninja, *targets], check=True, stdout=subprocess.DEVNULL)


def build_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words, file = shlex.split(entry["command"]), Path(entry["file"])
        kept = (word for word in words[1:words.index("-o")] if not IGNORED_FLAGS.fullmatch(word))
        members = re.findall(r'#include "(.*)"', file.read_text()) if "Unity" in file.parts else []
        units.append(Unit([Path(member) for member in members] or [file], list(kept)))
    return units


def units_for(sources: set[Path], built: list[Unit], build: Path) -> list[Unit]:
    """Each source in one unit, and the largest units first."""
    units, left = [], set(sources)
    for unit in built:
        if members := [source for source in unit.sources if source in left]:
            units.append(Unit(members, unit.flags))
            left -= set(members)
    # What CMake does not build is a program for mpicc, or stands in for an optional library.
    flags = ["-isystem", str(build / "include"), f"-I{ROOT / 'src'}"]
    for source in sorted(left):
        units.append(Unit([source], flags + [STANDARD] * source.is_relative_to(ROOT / "src")))
    return sorted(units, key=lambda unit: -len(unit.sources))


def precompile(headers: list[str], output: Path) -> list[str]:
    """Returns the flags that use the result."""
    source = output.with_suffix(".hpp")
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    command = [CLANG, STANDARD, "-fpch-instantiate-templates", str(source), "-o", str(output)]
    subprocess.run(command, check=True)
    return ["-include-pch", str(output)]


def sources_for(files: list[Path], known: list[Path]) -> set[Path]:
    """A header is checked as part of a source that includes it."""
    sources = {file for file in files if file.suffix in (".c", ".cpp")}
    texts = {path: path.read_text() for path in [*sources, *known] if path.exists()}
    for header in set(files) - sources:
        include = re.compile(rf'#include "({header.parent.name}/|.*/{header.parent.name}/)?'
                             rf'{header.name}"')
        sources.update([path for path, text in texts.items() if include.search(text)][:1])
    return sources


def findings(source: Path, flags: list[str]) -> list[str]:
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True
    )
    if result.returncode == 0:
        return []
    found = re.split(r"^(?=\S.*:\d+:\d+: error: )", result.stdout, flags=re.MULTILINE)
    return [text for text in found if text] or [f"{source}: {result.stderr}"]


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    generate_headers(build)
    built = build_units(build)
    sources = sources_for(files, [source for unit in built for source in unit.sources])
    units = units_for(sources, built, build)
    with_fmt = precompile(COMMON_HEADERS, build / "tidy.pch")
    with_gmock = precompile([*COMMON_HEADERS, "gmock/gmock.h"], build / "tidy-tests.pch")

    def check(number: int, unit: Unit) -> list[str]:
        source, flags = unit.sources[0], unit.flags
        if len(unit.sources) > 1:
            source = build / f"tidy-{number}{source.suffix}"
            source.write_text("".join(f'#include "{path}"  // NOLINT\n' for path in unit.sources))
        if STANDARD in flags:
            flags = flags + (with_gmock if "-DGTEST_HAS_PTHREAD=1" in flags else with_fmt)
        return findings(source, flags)

    seen = set()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for found in pool.map(check, range(len(units)), units):
            for finding in found:
                headline = finding.partition("\n")[0]
                if headline not in seen:
                    seen.add(headline)
                    print(finding, end="", flush=True)
    return 1 if seen else 0


if __name__ == "__main__":
    sys.exit(main())
