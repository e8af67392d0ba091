// The libraries of other MPIs that ours stand in for.
#pragma once

// NOLINTBEGIN(modernize-*): this is C as well

static const struct {
  const char* wanted;
  // Ours has the same name, unless this says otherwise.
  const char* ours;
} kStandIns[] = {
    {"libmpi_abi.so.1", 0},
    {"libmpi_abi.so.0", 0},
    {"librailmpi_fortran_abi.so.1", 0},
    // MPICH's, under its own names and Debian's.
    {"libmpi.so.12", 0},
    {"libmpich.so.12", 0},
    {"libmpicxx.so.12", 0},
    {"libmpichcxx.so.12", 0},
    {"libmpifort.so.12", 0},
    {"libmpichfort.so.12", 0},
    // Open MPI's.
    {"libmpi.so.40", 0},
    {"libmpi_cxx.so.40", 0},
    {"libmpi_mpifh.so.40", 0},
    {"libmpi_usempi_ignore_tkr.so.40", 0},
    {"libmpi_usempif08.so.40", 0},
    // Its wrappers link these, and programs need nothing of them. Files with these names would
    // break Open MPI's own mpirun for whoever has our folder in LD_LIBRARY_PATH.
    {"libopen-rte.so.40", "libmpi.so.40"},
    {"libopen-pal.so.40", "libmpi.so.40"},
    {"libopen-pal.so.80", "libmpi.so.40"},
};

#define RAILMPI_ABIS "libmpi_abi.so.1, MPICH's libmpi.so.12 and Open MPI's libmpi.so.40"

// NOLINTEND(modernize-*)
