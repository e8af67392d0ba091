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

// From the output of `scontrol --details show job`: the devices that `job` has on each node, as
// srun's --gres takes them. That is "none" for a node without any.
std::map<std::string, std::string> devices_of_nodes(std::string_view details, std::string_view job);

}  // namespace railmpi::launcher
