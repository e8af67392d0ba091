"""The audit module gives programs our libraries, and leaves all else as it was."""

import sys

import pytest

from launcher.jobs import PROGRAMS
from support.process import run

CALLER = "int answer(void); int main(void) { return answer(); }"


def compile_c(output, source, *flags):
    run(["cc", "-x", "c", "-", "-x", "none", "-o", output, *flags], input=source)
    return output


def link_with_rpath(folder, soname, library_source):
    library = compile_c(folder / soname, library_source, "-shared", "-fPIC", f"-Wl,-h,{soname}")
    return compile_c(folder / "program", CALLER, library, f"-Wl,--disable-new-dtags,-R,{folder}")


@pytest.mark.parametrize(
    "soname",
    [
        "libmpi.so.12",
        "libmpich.so.12",
        "libmpicxx.so.12",
        "libmpichcxx.so.12",
        "libmpi_abi.so.0",
        "libmpi_abi.so.1",
    ],
)
def test_our_library_wins_against_an_rpath(mpiexec, build, tmp_path, soname):
    program = link_with_rpath(tmp_path, soname, "int answer(void) { return 0; }")
    listing = mpiexec("-n", 1, "ldd", program).stdout
    assert f"{build.resolve()}/lib/{soname} (0x" in listing and str(tmp_path) not in listing


def test_a_name_that_only_looks_like_ours_is_left_alone(mpiexec, tmp_path):
    program = link_with_rpath(tmp_path, "libmpi.so.120", "int answer(void) { return 9; }")
    assert mpiexec("-n", 1, program, check=False).returncode == 9


def test_dlopen_gets_our_library_even_by_a_full_path(mpiexec, build):
    load = "import ctypes; ctypes.CDLL('/opt/libmpi.so.12'); print(open('/proc/self/maps').read())"
    assert f"{build.resolve()}/lib/libmpi" in mpiexec("-n", 1, sys.executable, "-c", load).stdout


def test_an_mpich_binary_runs_as_one_job(mpiexec, compile_mpi, host):
    result = mpiexec("--host", f"{host}:2", compile_mpi(PROGRAMS / "misbehave.c", abi="mpich"))
    assert sorted(result.stdout.splitlines()) == ["0 of 2", "1 of 2"]


def test_an_open_mpi_binary_is_refused(mpiexec, tmp_path):
    program = link_with_rpath(tmp_path, "libmpi.so.40", "int answer(void) { return 0; }")
    result = mpiexec("-n", 2, program, check=False)
    assert result.returncode == 126 and "linked against Open MPI" in result.stderr


# As much as jemalloc, LeakSanitizer and ThreadSanitizer have.
@pytest.mark.parametrize(
    "soname, size", [("libany.so", 2632), ("liblsan.so.9", 56240), ("libtsan.so.9", 785760)]
)
def test_libraries_with_much_static_tls_still_load(mpiexec, tmp_path, soname, size):
    source = f"""__attribute__((tls_model("initial-exec"))) __thread char block[{size}] = {{9}};
                 int answer(void) {{ return block[0]; }}"""
    program = link_with_rpath(tmp_path, soname, source)
    assert mpiexec("-n", 1, program, check=False).returncode == 9


def test_the_users_own_modules_and_tunables_are_kept(mpiexec, build, tmp_path):
    module = compile_c(tmp_path / "a.so", "int la_version(int v) { return v; }", "-shared")
    theirs = {"LD_AUDIT": str(module), "GLIBC_TUNABLES": "glibc.malloc.arena_max=2"}
    inner = [build / "bin/mpiexec", "-n", 1, "printenv", "LD_AUDIT", "GLIBC_TUNABLES"]
    assert mpiexec("-n", 1, *inner, env=theirs).stdout.splitlines() == [
        f"{build.resolve()}/lib/librailmpi-audit.so:{module}",
        "glibc.malloc.arena_max=2:glibc.rtld.optional_static_tls=4096",
    ]


@pytest.mark.parametrize("size", [3, 64, 200])
def test_a_damaged_program_gives_a_clear_error(mpiexec, tmp_path, size):
    program = tmp_path / "program"
    with open("/bin/true", "rb") as whole:
        program.write_bytes(whole.read(size))
    program.chmod(0o755)
    result = mpiexec("-n", 1, program, check=False)
    assert result.returncode == 126 and "cannot run" in result.stderr
