// Slurm's ways of writing nodes and what a job has on them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi::launcher {

// "a[08-10],b" is a08, a09, a10 and b.
std::vector<std::string> expand_node_list(std::string_view list);

// "4(x2),1" is 4, 4 and 1. Empty unless there is one for each node.
std::vector<int> expand_counts(std::string_view list, std::size_t nodes);

// From the output of `scontrol --details show job`: for each node, the options of srun that ask for
// all the devices that `job` has there, with spaces between them.
std::map<std::string, std::string> devices_of_nodes(std::string_view details, std::string_view job);

}  // namespace railmpi::launcher
