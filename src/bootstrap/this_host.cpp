#include "bootstrap/this_host.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <array>

#include "base/error.hpp"

namespace railmpi::bootstrap {

std::string this_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::vector<int> allowed_cpus() {
  std::array<cpu_set_t, 16> mask{};  // twice the most CPUs that Linux can be built for
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) fail_errno("cannot read the CPU mask");
  std::vector<int> cpus;
  const int count = CPU_COUNT_S(sizeof mask, mask.data());
  for (int cpu = 0; std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace railmpi::bootstrap
