#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace railmpi {

// The folders of the control groups whose limits on one resource hold for this process, in either
// version. Some may not exist, since a container may see only the topmost.
std::vector<std::string> control_groups(std::string_view controller, const std::string& root);

}  // namespace railmpi
