// The ABI that this build of the entry layer serves: its mpi.h and its traits.
#pragma once

#pragma GCC visibility push(default)
#include <mpi.h>
#pragma GCC visibility pop

#include RAILMPI_ABI_TRAITS
