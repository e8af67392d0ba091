"""Installations, with the checkout and its build hidden."""

import os
import re
import shutil
import sys

import pytest

from support.needs import installed, unavailable
from support.paths import BUILD, ROOT
from support.process import run

# What the script changes in the system goes to a folder of the test's.
IN_A_COPY_OF_THE_SYSTEM = """
set -e
for folder in /usr /etc /var/lib/dpkg /var/log; do
  mkdir -p "changes$folder" "work$folder"
  mount -t overlay none -o "lowerdir=$folder,upperdir=changes$folder,workdir=work$folder" $folder
done
mount -t tmpfs none "$1"
mount -t tmpfs none "$2"
"""


@pytest.fixture
def without_checkout(tmp_path):
    if os.geteuid() != 0 or not shutil.which("dpkg"):
        unavailable("this needs root on Debian")

    def run_script(script):
        whole = IN_A_COPY_OF_THE_SYSTEM + script
        command = "unshare", "--mount", "sh", "-c", whole, "-", BUILD, ROOT
        return run(command, cwd=tmp_path, timeout=240, env={"PATH": "/usr/bin:/usr/sbin"}).stdout

    return run_script


def test_a_moved_installation_needs_no_checkout(prefix, tmp_path, without_checkout):
    moved = shutil.copytree(prefix, tmp_path / "moved, with spaces", symlinks=True)
    (tmp_path / "mpicc").symlink_to(moved / "bin/mpicc")
    output = without_checkout(f"""
        ./mpicc '{moved}/share/doc/railmpi/examples/heat.c' -o heat -lm
        ldd heat
        '{moved}/bin/mpirun' -n 2 ./heat 16 5
    """)
    assert f"=> {moved}/lib/libmpi_abi.so.1" in output and "(correct)" in output


def test_the_debian_package_lives_beside_other_mpis(build, tmp_path, without_checkout):
    run([ROOT / "packaging/debian/make-package", build, tmp_path], timeout=240)
    output = without_checkout("""
        defaults() { readlink -f /usr/bin/mpicc /usr/bin/mpicxx /usr/bin/mpiexec; }
        defaults >before
        dpkg --no-triggers --install railmpi_*.deb
        defaults | cmp before -
        ldconfig -p | grep railmpi && exit 1

        mpicc.railmpi /usr/share/doc/railmpi/examples/heat.c -o heat -lm
        mpicc.mpich /usr/share/doc/railmpi/examples/heat.c -o heat.mpich -lm
        mpicc.openmpi /usr/share/doc/railmpi/examples/heat.c -o heat.openmpi -lm
        install heat* /usr/local/bin
        for program in heat*; do
          setpriv --reuid nobody --regid nogroup --clear-groups env -C / \\
            mpiexec.railmpi -n 2 --report /usr/local/bin/$program 16 5 2>&1
        done
        railmpi --version
        pkg-config --cflags railmpi
        gzip -t /usr/share/man/man1/mpiexec.railmpi.1.gz

        update-alternatives --set mpirun /usr/bin/mpirun.railmpi
        mpiexec --version
        dpkg --no-triggers --remove railmpi
        defaults | cmp before -
        test ! -e /usr/lib/railmpi
    """)
    for expected in "railmpi (RailMPI)", "-I/usr/lib/railmpi/", "mpiexec (RailMPI)":
        assert expected in output
    assert output.count("(correct)") == output.count("over shm") == 3


def test_each_recipe_has_the_projects_version(prefix):
    version = run([prefix / "bin/mpicc", "--showme:version"]).stdout.split()[-1]
    for recipe in "rpm/railmpi.spec", "conda/recipe.yaml":
        text = (ROOT / "packaging" / recipe).read_text()
        assert re.findall(r"^ *[Vv]ersion: (.*)", text, re.MULTILINE) == [version]


def test_the_module_swaps_the_mpi_and_takes_it_back(prefix, tmp_path, compile_mpi):
    (tmp_path / "railmpi").mkdir()
    (tmp_path / "railmpi/new").symlink_to(*(prefix / "share/modulefiles/railmpi").iterdir())
    heat = compile_mpi(ROOT / "examples/heat.c", "mpich")
    script = f"""
        source {installed("share/modules/init/bash", "environment-modules")}
        module use {tmp_path}
        before=$PATH
        module load railmpi/new
        command -v mpiexec
        pkg-config --variable=prefix mpi-c
        ldd {heat}
        mpirun -np 2 {heat} 16 5
        module unload railmpi
        test "$PATH" = "$before" -a -z "$MPI_HOME"
    """
    output = run(["bash", "-ec", script]).stdout
    for expected in "/bin/mpiexec", "/lib/pkgconfig/", "/lib/libmpich.so.12":
        assert f"{prefix}{expected}" in output
    assert "(correct)" in output


def test_each_installation_has_a_config_file_of_its_own(prefix, tmp_path, compile_mpi):
    other = shutil.copytree(prefix, tmp_path / "other", symlinks=True)
    (other / "etc").mkdir()
    (other / "etc/railmpi.conf").write_text("transport = tcp\nreport = on\n")
    (tmp_path / "host.conf").write_text("transport = shm\nreport = on\n")
    (tmp_path / "mpiexec").symlink_to(other / "bin/mpiexec")
    heat = compile_mpi(ROOT / "examples/heat.c", "openmpi")

    def transport_under(*launcher, **variables):
        job = run([*launcher, "-n", 2, heat, 16, 5],
                  env={"RAILMPI_SYSTEM_CONFIG": str(tmp_path / "host.conf"), **variables})
        return re.search(r" sent .* over (\w+)", job.stderr)[1]

    assert transport_under(prefix / "bin/mpiexec") == "shm"
    assert transport_under(tmp_path / "mpiexec") == "tcp"
    # Under another launcher, only the library reads it.
    launcher = installed("bin/mpiexec.mpich", "mpich")
    job = run([launcher, "-n", 2, other / "bin/railmpi", "run", heat, 16, 5])
    assert "over tcp" in job.stderr
    (tmp_path / "railmpi.conf").write_text("transport = shm\n")
    assert transport_under(tmp_path / "mpiexec", XDG_CONFIG_HOME=str(tmp_path)) == "shm"


def test_the_library_finds_its_installation_after_a_change_of_folder(prefix, tmp_path):
    other = shutil.copytree(prefix, tmp_path / "other", symlinks=True)
    (other / "etc").mkdir()
    (other / "etc/railmpi.conf").write_text("report = on\n")
    program = """if True:
        import ctypes, os
        mpi = ctypes.CDLL("other/lib/libmpi_abi.so.1")
        os.chdir("/")
        mpi.MPI_Init(None, None)
        mpi.MPI_Finalize()
    """
    assert "railmpi: 1 rank" in run([sys.executable, "-c", program], cwd=tmp_path).stderr


def test_the_man_pages_are_well_formed_and_have_every_option(prefix):
    def shown(page):
        formatted = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", page])
        assert formatted.stderr == ""
        return formatted.stdout

    pages = {page.stem: shown(page) for page in (prefix / "share/man/man1").iterdir()}
    assert {"mpicc", "mpicxx", "mpirun", "railmpi", "railmpi-info", "railmpi-modules"} <= set(pages)
    for command in ["mpiexec"], ["railmpi", "info"]:
        usage = run([prefix / "bin" / command[0], *command[1:], "--help"]).stdout
        for flag in re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", usage):
            assert flag in pages["-".join(command)]
    assert re.search(r"RAILMPI_UNEXPECTED_LIMIT\s.*\s.*The default is 32M", pages["mpiexec"])


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("mpiexec -n 2 --transp", "--transport"),
        ("mpirun -genv A b --require ", "rdma none"),
        ("mpiexec ./a.out --transp", ""),
        ("railmpi inf", "info"),
        ("railmpi info --gid", "--gid-index"),
    ],
)
def test_completion(prefix, typed, offered):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _railmpi_complete "$1"
        echo "${COMPREPLY[*]}"
    """
    completions = prefix / "share/bash-completion/completions/mpiexec"
    assert run(["bash", "-c", script, completions, *typed.split(" ")]).stdout == f"{offered}\n"
