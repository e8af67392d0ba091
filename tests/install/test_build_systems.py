"""Each build system finds a moved installation, on a machine that has other MPIs too."""

import os
import shutil

import pytest

from support.paths import ROOT
from support.process import run

PROJECTS = {
    "cmake": (
        {
            "CMakeLists.txt": """
                cmake_minimum_required(VERSION 3.20)
                project(user C)
                find_package(MPI 5.0 REQUIRED)
                add_executable(heat heat.c)
                target_link_libraries(heat MPI::MPI_C m)
            """
        },
        "cmake -GNinja . && ninja",
    ),
    "pkg-config": ({}, "cc heat.c -o heat $(pkg-config --cflags --libs mpi-c) -lm"),
    "meson": (
        {
            "meson.build": """
                project('user', 'c')
                by_default = dependency('mpi', language: 'c')
                by_wrapper = dependency('mpi', language: 'c', method: 'config-tool')
                executable('heat', 'heat.c', dependencies: by_default, link_args: '-lm')
                executable('other', 'heat.c', dependencies: by_wrapper, link_args: '-lm')
            """
        },
        "meson setup out && ninja -C out && out/other 16 1 && cp out/heat .",
    ),
    "autoconf": (
        {
            "configure.ac": """
                AC_INIT([user], [1])
                AC_PROG_CC([mpicc])
                AC_SEARCH_LIBS([MPI_Abi_get_version], [], [], [AC_MSG_ERROR([another MPI])])
                AC_CONFIG_FILES([Makefile])
                AC_OUTPUT
            """,
            "Makefile.in": "heat: ; @CC@ heat.c -o heat -lm",
        },
        "autoconf && ./configure && make",
    ),
}


@pytest.mark.parametrize("system", PROJECTS)
def test_the_example_builds(prefix, tmp_path, system):
    files, commands = PROJECTS[system]
    shutil.copy(ROOT / "examples/heat.c", tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text("".join(f"{line.strip()}\n" for line in text.splitlines()))
    search = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
    }
    run(["sh", "-c", commands], cwd=tmp_path, env=search, timeout=240)
    assert f"libmpi_abi.so.1 => {prefix}/lib/" in run(["ldd", tmp_path / "heat"]).stdout
    assert "(correct)" in run([prefix / "bin/mpiexec", "-n", 2, tmp_path / "heat", 16, 5]).stdout
