#pragma once

#include <string>
#include <vector>

namespace railmpi::bootstrap {

std::string this_host_name();

// The CPUs in the calling thread's affinity mask, ascending.
std::vector<int> allowed_cpus();

}  // namespace railmpi::bootstrap
