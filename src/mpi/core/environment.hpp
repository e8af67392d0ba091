// Calls about the library and the host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "mpi/core/info.hpp"

namespace railmpi::mpi {

std::string_view get_library_version();
std::string get_processor_name();
// How the process was started. No `arguments` stand for its own.
Ref<Info> info_create_env(std::span<char* const> arguments);
double wtime();
double wtick();
void* alloc_mem(std::int64_t size, const Info* hints);
void free_mem(void* base);

// Fortran's types are those of gfortran with its default options, and cannot be changed.
Ref<Info> abi_get_fortran_info();
[[noreturn]] void abi_set_fortran_info(const Info&);
// Returns whether the values are known, as they always are.
bool abi_get_fortran_booleans(int size, void* logical_true, void* logical_false);
[[noreturn]] void abi_set_fortran_booleans(int size, void* logical_true, void* logical_false);

// MPI defines this call for profiling libraries to replace, and gives it no effect of its own.
inline void pcontrol() {}

}  // namespace railmpi::mpi
