"""Builds of RailMPI with the compilers and libraries of other systems."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from support.paths import AARCH64, BUILD, NEWEST_TOOLS, OLDEST_TOOLS, ROOT
from support.process import Word, run

RHEL8_SYSROOT = OLDEST_TOOLS / "x86_64-conda-linux-gnu/sysroot"

# Since Linux 6.7 a user namespace has handlers of its own, so the machine's stay as they are.
RUNNING_ARM_PROGRAMS = (
    "unshare", "--map-root-user", "--mount", "sh", "-ec",
    f"""
    mount --bind {shlex.quote(str(AARCH64))}/bin/dash /bin/sh
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    exec "$@"
    """,
    "-", "env", f"QEMU_LD_PREFIX={AARCH64}", "QEMU_CPU=neoverse-n1",
)


@dataclass(frozen=True)
class System:
    name: str
    cc: Word
    cxx: Word
    fortran: Word
    # What ./dev installs for it, besides the compilers.
    libraries: Path = Path("/usr")
    cmake: Word = "cmake"
    compile_flags: str = ""
    link_flags: str = ""
    options: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    runner: Sequence[str] = ()

    @property
    def folder(self) -> Path:
        return BUILD.with_name(f"{BUILD.name}-{self.name}")

    def build(self) -> None:
        variables = {
            "CMAKE_C_COMPILER": self.cc,
            "CMAKE_CXX_COMPILER": self.cxx,
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CMAKE_C_FLAGS": self.compile_flags,
            "CMAKE_CXX_FLAGS": self.compile_flags,
            **{f"CMAKE_{kind}_LINKER_FLAGS": self.link_flags for kind in ("EXE", "SHARED")},
            "RAILMPI_GFORTRAN": shutil.which(str(self.fortran)),
            "RAILMPI_WERROR": "ON",
        }
        options = [f"-D{name}={value}" for name, value in variables.items()]
        configure: list[Word] = [self.cmake, "-S", ROOT, "-B", self.folder, "-G", "Ninja"]
        run([*configure, *options, *self.options], env=self.environment, timeout=300)
        jobs = len(os.sched_getaffinity(0))
        run(["ninja", "-C", self.folder, "-j", jobs, "-k", 0], env=self.environment, timeout=3600)

    def compile(self, source: Path, program: Path, *flags: Word) -> None:
        wrapper = {".c": "mpicc", ".cpp": "mpicxx"}.get(source.suffix, "mpifort")
        compilers = {"RAILMPI_CC": self.cc, "RAILMPI_CXX": self.cxx, "RAILMPI_FC": self.fortran}
        chosen = {name: str(compiler) for name, compiler in compilers.items()}
        run([self.folder / "bin" / wrapper, source, *flags, "-lm", "-o", program],
            env={**chosen, "OMPI_LDFLAGS": self.link_flags}, cwd=program.parent, timeout=180)


def _from_conda(name: str, tools: Path, compile_flags: str, link_flags: str = "") -> System:
    cc, cxx, fortran = (tools / f"bin/x86_64-conda-linux-gnu-{each}"
                        for each in ("gcc", "g++", "gfortran"))
    return System(
        name, cc, cxx, fortran, tools, tools / "bin/cmake", compile_flags,
        f"{link_flags} -Wl,-z,now,-rpath,{tools}/lib,-rpath-link,{tools}/lib",
        [f"-DCMAKE_PREFIX_PATH={tools}", f"-DPython3_EXECUTABLE={tools}/bin/python3"],
        {"PKG_CONFIG_LIBDIR": f"{tools}/lib/pkgconfig"},
    )


# The flags are those with which distributions harden their packages.
SYSTEMS = [
    # Its programs run on the loader and the libc of RHEL 8, as well as linking against them.
    _from_conda(
        "rhel8-gcc11", OLDEST_TOOLS, "-D_FORTIFY_SOURCE=2 -fstack-protector-strong",
        f"-Wl,--dynamic-linker={RHEL8_SYSROOT}/lib64/ld-linux-x86-64.so.2"
        f" -Wl,--disable-new-dtags,-rpath,{RHEL8_SYSROOT}/lib64",
    ),
    _from_conda(
        "newest-gcc", NEWEST_TOOLS,
        "-D_FORTIFY_SOURCE=3 -D_GLIBCXX_ASSERTIONS -fstack-protector-strong -fcf-protection",
    ),
    # Sites build for their own processors. Clang warns that libstdc++ 12's std::stable_sort calls a
    # deprecated function.
    System("clang", "clang-22", "clang++-22", "gfortran",
           compile_flags="-march=native -Wno-deprecated-declarations"),
    System(
        "aarch64", "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++", "aarch64-linux-gnu-gfortran",
        AARCH64,
        compile_flags=f"-isystem {AARCH64}/usr/include/aarch64-linux-gnu",
        link_flags=f"-Wl,-rpath-link,{AARCH64}/usr/lib/aarch64-linux-gnu"
                   f" -Wl,-rpath-link,{AARCH64}/lib/aarch64-linux-gnu"
                   f" -L{AARCH64}/lib/aarch64-linux-gnu",
        options=["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
                 f"-DCMAKE_PREFIX_PATH={AARCH64}/usr"],
        environment={"PKG_CONFIG_LIBDIR": f"{AARCH64}/usr/lib/aarch64-linux-gnu/pkgconfig",
                     "PKG_CONFIG_SYSROOT_DIR": str(AARCH64)},
        runner=RUNNING_ARM_PROGRAMS,
    ),
]
