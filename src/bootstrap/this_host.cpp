#include "bootstrap/this_host.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <array>

#include "base/error.hpp"

namespace railmpi::bootstrap {
namespace {

// Twice the most CPUs that Linux can be built for.
using CpuMask = std::array<cpu_set_t, 16>;

}  // namespace

std::string this_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::vector<int> allowed_cpus() {
  CpuMask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) fail_errno("cannot read the CPU mask");
  std::vector<int> cpus;
  const int count = CPU_COUNT_S(sizeof mask, mask.data());
  for (int cpu = 0; std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

bool allow_cpus(std::span<const int> cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace railmpi::bootstrap
