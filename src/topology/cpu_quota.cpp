#include "topology/cpu_quota.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace railmpi {
namespace {

std::optional<double> ratio(std::istream& quota_file, std::istream& period_file) {
  double quota = 0;
  double period = 0;
  // No limit reads "max" in version 2, and -1 in version 1.
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return {};
  return quota / period;
}

std::optional<double> quota_of(const std::string& group) {
  if (std::ifstream both(group + "/cpu.max"); both) return ratio(both, both);
  std::ifstream quota(group + "/cpu.cfs_quota_us");
  std::ifstream period(group + "/cpu.cfs_period_us");
  return ratio(quota, period);
}

}  // namespace

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> least;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // A line is "ID:CONTROLLERS:PATH", and version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount = root + "/sys/fs/cgroup/" + controllers;
    // Every ancestor's limit holds too, and a container may see only the topmost.
    for (;; path.resize(path.rfind('/'))) {
      if (const auto quota = quota_of(mount + path))
        least = std::min(*quota, least.value_or(*quota));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

}  // namespace railmpi
