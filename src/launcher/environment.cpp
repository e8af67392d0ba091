#include "launcher/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace railmpi::launcher {
namespace {

bool describes_host(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"HOSTNAME", "HOST", "HOSTTYPE", "MACHTYPE", "OSTYPE", "USER", "LOGNAME", "HOME", "SHELL",
       "MAIL", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR",
       "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME", "SLURMD_NODENAME", "SLURM_NODEID"});
  return name.starts_with("SSH_") || name.starts_with("XDG_SESSION_") ||
         std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

}  // namespace

Environment Environment::of_this_process() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.assign(*entry);
  return environment;
}

void Environment::set(std::string_view name, std::string_view value) {
  values_[std::string(name)] = value;
}

void Environment::set_all(std::span<const std::string> assignments) {
  for (const std::string& assignment : assignments) assign(assignment);
}

std::string_view Environment::get(const std::string& name, std::string_view otherwise) const {
  const auto found = values_.find(name);
  return found == values_.end() ? otherwise : found->second;
}

void Environment::remove_if(bool (*is_unwanted)(std::string_view name)) {
  std::erase_if(values_, [&](const auto& entry) { return is_unwanted(entry.first); });
}

void Environment::remove_host_variables() { remove_if(describes_host); }

std::vector<std::string> Environment::assignments() const {
  std::vector<std::string> result;
  result.reserve(values_.size());
  for (const auto& [name, value] : values_) result.emplace_back(name).append("=").append(value);
  return result;
}

void Environment::assign(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) return;
  set(assignment.substr(0, equals), assignment.substr(equals + 1));
}

}  // namespace railmpi::launcher
