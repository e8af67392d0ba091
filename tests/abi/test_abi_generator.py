"""The generator, on small tables."""

import shutil
import sys

import pytest

from support.paths import ROOT
from support.process import run


@pytest.fixture
def generate(tmp_path):
    for name in "constants.txt", "parameters.txt", "mpi.h.in":
        shutil.copy(ROOT / "api" / name, tmp_path)
    (tmp_path / "functions").mkdir()

    def generate(functions, abi="standard"):
        (tmp_path / "functions/new.txt").write_text(functions)
        options = ["--tables", tmp_path, "--header", tmp_path / "mpi.h", "--sources", tmp_path]
        options += ["--types", ROOT / "src/abi/standard/types.h.in"]
        command = [sys.executable, "-B", "-m", "generator", abi, *options]
        return run(command, cwd=ROOT / "api", check=False)

    return generate


def test_one_entry_makes_four_functions(generate, tmp_path):
    assert generate("[New]\nPeek(n: count,\n    sizes: out offset[n])\n").returncode == 0
    header = (tmp_path / "mpi.h").read_text()
    for prefix in "MPI", "PMPI":
        assert f"int {prefix}_Peek(int n, int sizes[]);" in header
        assert f"int {prefix}_Peek_c(MPI_Count n, MPI_Aint sizes[]);" in header
        assert f" {prefix}_Peek_c;" in (tmp_path / "exports.map").read_text()
    assert (tmp_path / "new_entries.cpp").read_text().count("mpi::peek()") == 2


@pytest.mark.parametrize("abi, present", [("standard", False), ("mpich", True)])
def test_an_entry_may_belong_to_one_abi(generate, tmp_path, abi, present):
    assert generate("[Old]\nRelic() only=mpich\n", abi).returncode == 0
    assert ("MPI_Relic" in (tmp_path / "mpi.h").read_text()) == present


@pytest.mark.parametrize(
    "entry, message",
    [
        ("Peek(x: nonsense)", "no kind is called 'nonsense'"),
        ("Peek(x: int[n])", "x names 'n', which is not a parameter"),
        ("Peek(x)", "cannot read the parameter 'x'"),
        ("Peek() sometimes", "cannot read the entry"),
        ("Poke()", "MPI_Poke is defined twice"),
    ],
)
def test_a_mistake_is_named_with_its_line(generate, entry, message):
    result = generate(f"[New]\nPoke()\n{entry}\n")
    assert result.returncode == 1
    assert f"new.txt:3: {message}" in result.stderr


def test_a_collective_has_three_forms(generate, tmp_path):
    assert generate("[New]\nShare_out(n: count) collective\n").returncode == 0
    header = (tmp_path / "mpi.h").read_text()
    assert "int MPI_Share_out(int n);" in header
    assert "int MPI_Ishare_out_c(MPI_Count n, MPI_Request* request);" in header
    assert "int MPI_Share_out_init(int n, MPI_Info info, MPI_Request* request);" in header
