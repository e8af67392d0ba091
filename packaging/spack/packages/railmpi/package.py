# Spack's recipes get their names from one star import, which linters cannot follow. Types are in
# quotes, since Spack runs on Python 3.6 and its releases differ in the names that they export.
# flake8: noqa: F403, F405
# mypy: ignore-errors
from pathlib import Path
from types import ModuleType

from spack.package import *


class Railmpi(CMakePackage):
    """An MPI library for InfiniBand and RoCE clusters, which also runs programs that were built
    for Open MPI, MPICH or Intel MPI."""

    # The clone that holds this file.
    git = Path(__file__).resolve().parents[4].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    variant("fortran", default=True, description="Build the modules mpi and mpi_f08")
    variant("pmix", default=True, description="Start under srun --mpi=pmix")
    variant("ucx", default=False, description="Offer --transport ucx")

    provides("mpi@:5.0")

    requires("platform=linux")
    conflicts("%gcc@:10")
    conflicts("%clang@:15")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("python@3.9:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("fmt@8.1:", type="build")
    depends_on("highway@0.15:", type="build")
    depends_on("nlohmann-json@3.10:", type="build")
    depends_on("hwloc@2:")
    depends_on("libnl@3.2:")
    depends_on("libsodium@1.0.12:")
    depends_on("rdma-core@36:")
    depends_on("pmix@2:", when="+pmix")
    depends_on("ucx@1.10:", when="+ucx")

    def cmake_args(self) -> "list[str]":
        wanted = self.spec.satisfies("+fortran")
        return [
            self.define("RAILMPI_GFORTRAN", spack_fc if wanted else False),
            self.define_from_variant("RAILMPI_PMIX", "pmix"),
            self.define_from_variant("RAILMPI_UCX", "ucx"),
        ]

    @property
    def headers(self) -> "HeaderList":
        # The folders below have the mpi.h of the other ABIs.
        return find_headers("mpi", self.prefix.include, recursive=False)

    @property
    def libs(self) -> "LibraryList":
        names = ["libmpi_abi"]
        if {"f77", "f90", "fortran"} & set(self.spec.last_query.extra_parameters):
            names.insert(0, "librailmpi_fortran_abi")
        return find_libraries(names, self.prefix.lib)

    def setup_run_environment(self, env: "EnvironmentModifications") -> None:
        for wrapper in "mpicc", "mpicxx", "mpif77", "mpif90":
            env.set(wrapper.upper(), self.prefix.bin.join(wrapper))

    def setup_dependent_build_environment(
        self, env: "EnvironmentModifications", dependent_spec: "Spec"
    ) -> None:
        for language in "cc", "cxx", "fc":
            compiler = getattr(dependent_spec.package.module, f"spack_{language}", None)
            if compiler:
                env.set(f"RAILMPI_{language.upper()}", compiler)

    def setup_dependent_package(self, module: ModuleType, dependent_spec: "Spec") -> None:
        self.spec.mpicc = self.prefix.bin.mpicc
        self.spec.mpicxx = self.prefix.bin.mpicxx
        self.spec.mpif77 = self.prefix.bin.mpif77
        self.spec.mpifc = self.prefix.bin.mpifort
