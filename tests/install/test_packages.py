"""Installations, with the checkout and its build hidden."""

import os
import re
import shutil

import pytest

from support.needs import unavailable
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
        mpiexec.railmpi -n 2 ./heat 16 5
        railmpi --version
        pkg-config --cflags railmpi
        gzip -t /usr/share/man/man1/mpiexec.railmpi.1.gz

        update-alternatives --set mpirun /usr/bin/mpirun.railmpi
        mpiexec --version
        dpkg --no-triggers --remove railmpi
        defaults | cmp before -
        test ! -e /usr/lib/railmpi
    """)
    for expected in "(correct)", "railmpi (RailMPI)", "-I/usr/lib/railmpi/", "mpiexec (RailMPI)":
        assert expected in output


def test_the_man_pages_are_well_formed_and_have_every_option(prefix):
    def shown(page):
        formatted = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", page])
        assert formatted.stderr == ""
        return formatted.stdout

    pages = {page.stem: shown(page) for page in (prefix / "share/man/man1").iterdir()}
    assert {"mpicc", "mpicxx", "mpirun", "railmpi", "railmpi-info"} <= set(pages)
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
