// Calls about the library and the host.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace railmpi::mpi {

class Info;

std::string_view get_library_version();
std::string get_processor_name();
double wtime();
double wtick();
void* alloc_mem(std::int64_t size, const Info* hints);
void free_mem(void* base);
// MPI defines this call for profiling libraries to replace, and gives it no effect of its own.
inline void pcontrol() {}

}  // namespace railmpi::mpi
