#include "base/system/control_groups.hpp"

#include <algorithm>
#include <fstream>

#include "base/text.hpp"

namespace railmpi {

std::vector<std::string> control_groups(std::string_view controller, const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // A line is "ID:CONTROLLERS:PATH", and version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), controller) == 0) {
      continue;
    }
    const std::string mount = root + "/sys/fs/cgroup/" + controllers;
    for (;; path.resize(path.rfind('/'))) {
      folders.push_back(mount + path);
      if (path.find('/') == std::string::npos) break;
    }
  }
  return folders;
}

}  // namespace railmpi
