"""The audit module gives programs our libraries, and leaves all else as it was."""

import os
import shutil
import sys

import pytest

from launcher.jobs import PROGRAMS
from support.needs import installed
from support.process import run

CALLER = "int answer(void); int main(void) { return answer(); }"
ANOTHER_MPI = """int puts(const char*); int PMPI_Comm_rank(void) { return 0; }
                 int answer(void) { return puts("started"); }"""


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
        "libmpifort.so.12",
        "libmpichfort.so.12",
        "libmpi.so.40",
        "libmpi_cxx.so.40",
        "libmpi_mpifh.so.40",
        "libmpi_usempi_ignore_tkr.so.40",
        "libmpi_usempif08.so.40",
        "libmpi_abi.so.0",
        "libmpi_abi.so.1",
        "librailmpi_fortran_abi.so.1",
    ],
)
def test_our_library_wins_against_an_rpath(mpiexec, build, tmp_path, soname):
    program = link_with_rpath(tmp_path, soname, "int answer(void) { return 0; }")
    listing = mpiexec("-n", 1, "ldd", program).stdout
    assert f"{build.resolve()}/lib/{soname} (0x" in listing and str(tmp_path) not in listing


def test_a_name_that_only_looks_like_ours_is_left_alone(mpiexec, tmp_path):
    program = link_with_rpath(tmp_path, "libmpi_helpers.so.12", "int answer(void) { return 9; }")
    assert mpiexec("-n", 1, program, check=False).returncode == 9


def test_dlopen_gets_our_library_even_by_a_full_path(mpiexec, build):
    load = "import ctypes; ctypes.CDLL('/opt/libmpi.so.12'); print(open('/proc/self/maps').read())"
    assert f"{build.resolve()}/lib/libmpi" in mpiexec("-n", 1, sys.executable, "-c", load).stdout


def test_dlopen_follows_a_link_that_has_no_version(mpiexec, build, tmp_path):
    compile_c(tmp_path / "libmpi.so.40.30.4", ANOTHER_MPI, "-shared")
    (tmp_path / "alternative").symlink_to("libmpi.so.40.30.4")
    (tmp_path / "libmpi.so").symlink_to(tmp_path / "alternative")
    load = "import ctypes; ctypes.CDLL('libmpi.so'); print(open('/proc/self/maps').read())"
    job = mpiexec("-n", 1, sys.executable, "-c", load, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert f"{build.resolve()}/lib/libmpi.so.40" in job.stdout


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$0"')], ids=["direct", "script"])
@pytest.mark.parametrize("abi", ["mpich", "openmpi"])
def test_a_foreign_binary_runs_as_one_job(mpiexec, compile_mpi, host, abi, wrapper):
    program = compile_mpi(PROGRAMS / "misbehave.c", abi, ["-Wl,--no-as-needed"])
    result = mpiexec("--host", f"{host}:2", *wrapper, program)
    assert sorted(result.stdout.splitlines()) == ["0 of 2", "1 of 2"]


@pytest.mark.parametrize("soname", ["libopen-pal.so.40", "libopen-pal.so.80", "libopen-rte.so.40"])
def test_open_mpis_inner_libraries_need_not_exist(mpiexec, build, tmp_path, soname):
    library = compile_c(tmp_path / "gone.so", "", "-shared", f"-Wl,-h,{soname}")
    program = compile_c(tmp_path / "program", "int main() {}", "-Wl,--no-as-needed", library)
    assert f"{build.resolve()}/lib/libmpi.so.40" in mpiexec("-n", 1, "ldd", program).stdout


def assert_refused(result, *texts):
    """The programs that are refused would print as their first step."""
    assert (result.returncode, result.stdout) == (126, "")
    assert all(text in result.stderr for text in texts), result.stderr


@pytest.mark.parametrize("soname", ["libmpi.so.20", "libmpich.so.3", "libmpi_abi.so.2"])
def test_an_abi_that_we_lack_is_named_once(mpiexec, tmp_path, soname):
    result = mpiexec("-n", 3, link_with_rpath(tmp_path, soname, ANOTHER_MPI), check=False)
    assert_refused(result, f"needs {soname}, an ABI that RailMPI lacks")
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("soname", ["libmpi.so.20", "libvendor.so.1"])
def test_another_mpi_is_found_behind_a_script_or_dlopen(mpiexec, tmp_path, soname):
    program = link_with_rpath(tmp_path, soname, ANOTHER_MPI)
    load = f"import ctypes; ctypes.CDLL('{tmp_path / soname}').answer()"
    for command in ("sh", "-c", program), (sys.executable, "-c", load):
        assert_refused(mpiexec("-n", 1, *command, check=False), f"{soname} holds another MPI")


def test_a_static_mpi_is_refused(mpiexec, tmp_path):
    program = compile_c(tmp_path / "program", ANOTHER_MPI + CALLER)
    assert_refused(mpiexec("-n", 2, program, check=False), "linked into it statically")


RELAY = """#include <dlfcn.h>
#define PASS(name, ...) \\
  ((int (*)(__VA_ARGS__))dlsym(dlopen("libmpich.so.12", RTLD_NOW | RTLD_DEEPBIND), name))
int PMPI_Comm_rank(int comm, int* rank) { return PASS("PMPI_Comm_rank", int, int*)(comm, rank); }
int answer(void) {
  int rank, printf(const char*, ...);
  PASS("PMPI_Init", void*, void*)(0, 0);
  PMPI_Comm_rank(0x44000000, &rank);
  printf("%d\\n", rank);
  return PASS("PMPI_Finalize", void)();
}
"""


def test_a_library_that_passes_calls_on_is_no_second_mpi(mpiexec, tmp_path):
    shared = link_with_rpath(tmp_path, "librelay.so", RELAY)
    for program in shared, compile_c(tmp_path / "static", RELAY + CALLER, "-rdynamic"):
        assert sorted(mpiexec("-n", 2, program).stdout.split()) == ["0", "1"]


def test_a_profiler_may_define_the_profiling_names_too(mpiexec, build, compile_mpi, tmp_path):
    flags = "-shared", "-Wl,--no-as-needed", build / "lib/libmpi_abi.so.1"
    tool = compile_c(tmp_path / "libtool.so", ANOTHER_MPI, *flags)
    job = mpiexec("-n", 1, "-x", f"LD_PRELOAD={tool}", compile_mpi(PROGRAMS / "misbehave.c"))
    assert job.stdout == "0 of 1\n"


@pytest.mark.parametrize(
    "inside", ["int ompi_mpi_init;", "int socket(); void* way_out(void) { return socket; }"]
)
def test_an_mpi_that_loads_plug_ins_is_still_refused(mpiexec, tmp_path, inside):
    program = link_with_rpath(tmp_path, "libvendor.so", RELAY + inside)
    assert_refused(mpiexec("-n", 1, program, check=False), "libvendor.so holds another MPI")


@pytest.mark.parametrize("library", ["libmpich.so.12", "libmpi.so.40"])
def test_a_real_mpi_under_another_name_is_refused(mpiexec, tmp_path, library):
    shutil.copy(installed(f"lib/*/{library}", "the other MPIs"), tmp_path / "libvendor.so")
    load = f"import ctypes; ctypes.CDLL('{tmp_path}/libvendor.so')"
    assert_refused(mpiexec("-n", 1, sys.executable, "-c", load, check=False), "holds another MPI")


@pytest.mark.parametrize(
    "command", ["mpicc.openmpi --showme", "ompi_info --version", "orte-info --arch", "mpichversion"]
)
def test_the_tools_of_other_mpis_keep_their_libraries(mpiexec, command):
    installed(f"bin/{command.split()[0]}", "the other MPIs")
    wanted = sorted(run(command.split()).stdout.splitlines() * 2)
    for words in command.split(), ("sh", "-c", f"{command}; exit"):
        assert sorted(mpiexec("-n", 2, *words).stdout.splitlines()) == wanted


@pytest.mark.parametrize(
    "first, wanted",
    [("libc.so.6", "libmpi.so.12"), ("libmpi.so.40",) * 2, ("libmpi_abi.so.1",) * 2],
)
def test_our_plain_name_opens_the_mpi_that_the_process_has(mpiexec, build, first, wanted):
    load = (
        f"from ctypes import CDLL; CDLL('{first}');"
        f"print(CDLL('libmpi.so')._handle == CDLL('{wanted}')._handle)"
    )
    job = mpiexec("-n", 1, sys.executable, "-c", load, env={"LD_LIBRARY_PATH": str(build / "lib")})
    assert job.stdout == "True\n"


def test_a_set_user_id_program_is_refused(mpiexec, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file to another user")
    program = link_with_rpath(tmp_path, "libmpi.so.40", ANOTHER_MPI)
    shutil.chown(program, "nobody")
    program.chmod(0o4755)
    assert_refused(mpiexec("-n", 2, program, check=False), "set-user-ID", "libmpi.so.40")


@pytest.mark.parametrize("user", ["the program", "libsolver.so"])
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_missing_function_is_named_before_main(mpiexec, tmp_path, user, style):
    flags = "-fPIC", f"-Wl,-z,lazy,--hash-style={style}"
    theirs = compile_c(tmp_path / "libmpi.so.40", "void MPIX_Rare(void) {}", "-shared")
    late = """int puts(const char*); void MPIX_Rare(void); __attribute__((weak)) void MPIX_Maybe();
              int answer(void) { puts("started"); MPIX_Rare(); MPIX_Maybe(); return 0; }"""
    if user == "the program":
        program = compile_c(tmp_path / "program", late + CALLER, *flags, theirs)
    else:
        solver = compile_c(tmp_path / user, late, "-shared", *flags, theirs)
        program = compile_c(tmp_path / "program", CALLER, solver)
    result = mpiexec("-n", 2, program, check=False)
    assert_refused(result, f"{user} needs what RailMPI lacks: MPIX_Rare\n")


def test_two_abis_in_one_process_are_refused(mpiexec, compile_mpi):
    program = compile_mpi(PROGRAMS / "misbehave.c", "openmpi", ["-Wl,--no-as-needed", "-lmpich"])
    result = mpiexec("-n", 2, program, check=False)
    assert_refused(result, "two MPI libraries", "libmpich.so.12", "libmpi.so.40")


def test_a_second_mpi_is_refused_without_a_launcher_too(compile_mpi, tmp_path):
    rival = compile_c(tmp_path / "libvendor.so", ANOTHER_MPI, "-shared")
    program = compile_mpi(PROGRAMS / "misbehave.c", flags=["-Wl,--no-as-needed", rival])
    assert_refused(run([program], check=False), "two MPI libraries", "libvendor.so")


# As much as jemalloc and ThreadSanitizer have, and a size between.
@pytest.mark.parametrize("size", [2632, 16384, 785760])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$0"; exit']], ids=["direct", "wrapped"])
def test_libraries_with_much_static_tls_still_load(mpiexec, tmp_path, wrapper, size):
    source = f"""__attribute__((tls_model("initial-exec"))) __thread char block[{size}] = {{9}};
                 int system(const char*);
                 int answer(void) {{ return system("printenv GLIBC_TUNABLES") + block[0]; }}"""
    job = mpiexec("-n", 1, *wrapper, link_with_rpath(tmp_path, "libany.so", source), check=False)
    assert (job.returncode, job.stdout) == (9, "glibc.rtld.optional_static_tls=4096\n")


def test_tls_that_only_its_user_makes_static_has_room(mpiexec, tmp_path):
    library = compile_c(tmp_path / "libany.so", "__thread char b[99999] = {9};", "-shared", "-fPIC")
    user = "extern __thread char b[]; int main(void) { return b[0]; }"
    assert mpiexec("-n", 1, compile_c(tmp_path / "a", user, library), check=False).returncode == 9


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
