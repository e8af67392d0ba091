#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "base/handles.hpp"
#include "base/non_copyable.hpp"
#include "bootstrap/this_host.hpp"
#include "launcher/hosts/binding.hpp"

namespace railmpi::launcher {
namespace {

// hwloc has no call to keep it from loading its plug-ins, which bring GPU and XML libraries along.
class WithoutPlugins : NonCopyable {
 public:
  WithoutPlugins() {
    if (const char* value = std::getenv(kVariable)) before_ = value;
    setenv(kVariable, "", 1);
  }
  ~WithoutPlugins() { before_ ? setenv(kVariable, before_->c_str(), 1) : unsetenv(kVariable); }

 private:
  static constexpr const char* kVariable = "HWLOC_PLUGINS_PATH";
  std::optional<std::string> before_;
};

Owned<hwloc_topology, hwloc_topology_destroy> load_topology() {
  const WithoutPlugins while_loading;
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) fail_errno("cannot read the CPU topology");
  Owned<hwloc_topology, hwloc_topology_destroy> topology(raw);
  hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  // Otherwise it visits every CPU in turn, to learn details that we do not need.
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(raw) != 0) fail_errno("cannot read the CPU topology");
  return topology;
}

}  // namespace

std::vector<Cpu> read_topology() {
  const auto topology = load_topology();
  const std::vector<int> allowed = bootstrap::allowed_cpus();
  const auto label = [&](hwloc_obj_type_t type, hwloc_obj_t thread, int otherwise) {
    const hwloc_obj* part = hwloc_get_ancestor_obj_by_type(topology.get(), type, thread);
    return part == nullptr ? otherwise : static_cast<int>(part->logical_index);
  };
  std::vector<Cpu> cpus;
  hwloc_obj_t thread = nullptr;
  while ((thread = hwloc_get_next_obj_by_type(topology.get(), HWLOC_OBJ_PU, thread)) != nullptr) {
    const int id = static_cast<int>(thread->os_index);
    if (!std::binary_search(allowed.begin(), allowed.end(), id)) continue;
    cpus.push_back({.id = id,
                    .core = label(HWLOC_OBJ_CORE, thread, -1 - id),
                    .numa = hwloc_bitmap_first(thread->nodeset),
                    .package = label(HWLOC_OBJ_PACKAGE, thread, 0)});
  }
  if (cpus.empty()) fail("hwloc finds none of the CPUs that this process may use");
  return cpus;
}

}  // namespace railmpi::launcher
