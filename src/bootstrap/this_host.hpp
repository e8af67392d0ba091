#pragma once

#include <span>
#include <string>
#include <vector>

namespace railmpi::bootstrap {

std::string this_host_name();

// The CPUs in the calling thread's affinity mask, ascending.
std::vector<int> allowed_cpus();
// Sets that mask. False if the kernel refuses.
bool allow_cpus(std::span<const int> cpus);

}  // namespace railmpi::bootstrap
