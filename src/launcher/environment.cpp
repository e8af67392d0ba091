#include "launcher/environment.hpp"

#include <unistd.h>

#include "base/text.hpp"

namespace railmpi::launcher {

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

void Environment::remove(std::string_view names) {
  for (const std::string_view name : split_words(names)) {
    values_.erase(std::string(name));
    if (!name.ends_with('*')) continue;
    const std::string prefix(name.substr(0, name.size() - 1));
    auto entry = values_.lower_bound(prefix);
    while (entry != values_.end() && entry->first.starts_with(prefix)) entry = values_.erase(entry);
  }
}

void Environment::remove_host_variables() {
  remove(
      "HOSTNAME HOST HOSTTYPE MACHTYPE OSTYPE USER LOGNAME HOME SHELL MAIL DISPLAY WAYLAND_DISPLAY "
      "XAUTHORITY XDG_RUNTIME_DIR XDG_SESSION_* DBUS_SESSION_BUS_ADDRESS KRB5CCNAME SSH_* "
      "SLURMD_NODENAME SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_SHARDS_ON_NODE "
      "SLURM_TOPOLOGY_ADDR* SLURM_TASK_PID SLURM_STEP_ID SLURM_STEPID PBS_NODENUM PBS_VNODENUM "
      "PBS_TASKNUM");
}

// Slurm and LSF leave a mark, and PBS names the devices by their UUIDs.
bool Environment::has_scheduled_gpus() const {
  const std::string_view devices = get("CUDA_VISIBLE_DEVICES");
  return values_.contains("SLURM_JOB_GPUS") || values_.contains("SLURM_STEP_GPUS") ||
         values_.contains("CUDA_VISIBLE_DEVICES_ORIG") || devices.starts_with("GPU-") ||
         devices.starts_with("MIG-");
}

void Environment::remove_gpu_lists() {
  remove(
      "CUDA_VISIBLE_DEVICES* ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL "
      "ZE_AFFINITY_MASK SLURM_JOB_GPUS SLURM_STEP_GPUS");
}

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
