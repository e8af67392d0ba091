#include <hwloc.h>

#include <cstdlib>
#include <memory>

#include "base/system/shared_library.hpp"
#include "topology/topology.hpp"

namespace railmpi {
namespace {

// The program may have an hwloc of its own, of any version, so ours is kept apart from it.
class PrivateHwloc {
 public:
  PrivateHwloc() : handle_(libraries_.load(RAILMPI_HWLOC_FOLDER "/libhwloc.so.15")) {
    if (handle_ == nullptr) handle_ = libraries_.load("libhwloc.so.15");
    if (handle_ == nullptr) fail("cannot load hwloc 2, which finds the CPUs ({})", dlerror());
    call_.emplace(libraries_);
    // No call turns off its plug-ins, which bring GPU and XML libraries along. This is the setenv
    // of its own libc, so the program's environment stays as it is.
    RAILMPI_IMPORT(*this, setenv, set_variable);
    set_variable("HWLOC_PLUGINS_PATH", "", /*replace=*/0);
  }

  void* symbol(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail("this host's hwloc is too old: it lacks {}", name);
    return address;
  }

 private:
  PrivateLibraries libraries_;
  void* handle_;
  std::optional<PrivateLibraries::Call> call_;
};

// Flags of a topology. The host's hwloc may be newer than the header, which then lacks their names.
constexpr unsigned long kIncludeDisallowed = 1UL << 0;
constexpr unsigned long kDontChangeBinding = 1UL << 6;

int label_of(hwloc_obj_type_t type, const hwloc_obj* thread, int otherwise = -1) {
  for (const hwloc_obj* part = thread; part != nullptr; part = part->parent) {
    if (part->type == type) return static_cast<int>(part->logical_index);
  }
  return otherwise;
}

HostTopology ask_hwloc() {
  const PrivateHwloc hwloc;
  RAILMPI_IMPORT(hwloc, hwloc_topology_init, init);
  RAILMPI_IMPORT(hwloc, hwloc_topology_destroy, destroy);
  RAILMPI_IMPORT(hwloc, hwloc_topology_set_all_types_filter, filter_all);
  RAILMPI_IMPORT(hwloc, hwloc_topology_set_type_filter, filter);
  RAILMPI_IMPORT(hwloc, hwloc_topology_set_flags, set_flags);
  RAILMPI_IMPORT(hwloc, hwloc_topology_load, load);
  RAILMPI_IMPORT(hwloc, hwloc_get_type_depth, depth_of);
  RAILMPI_IMPORT(hwloc, hwloc_get_obj_by_depth, object_at);
  RAILMPI_IMPORT(hwloc, hwloc_bitmap_first, first_of);

  hwloc_topology_t tree = nullptr;
  if (init(&tree) != 0) fail("hwloc cannot start");
  const std::unique_ptr<hwloc_topology, decltype(destroy)> owner(tree, destroy);
  filter_all(tree, HWLOC_TYPE_FILTER_KEEP_NONE);
  filter(tree, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
                                      HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE}) {
    filter(tree, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  // The host's other ranks may be in other cpusets.
  set_flags(tree, kIncludeDisallowed);
  // Left to itself, hwloc also runs on every CPU in turn, to learn details that we do not need.
  // Before 2.5 it refuses this flag, and keeps the first.
  set_flags(tree, kIncludeDisallowed | kDontChangeBinding);
  if (load(tree) != 0) fail("hwloc cannot read the CPU topology");

  HostTopology topology;
  for (const hwloc_obj* thread = object_at(tree, depth_of(tree, HWLOC_OBJ_PU), 0);
       thread != nullptr; thread = thread->next_cousin) {
    const int id = static_cast<int>(thread->os_index);
    // Where no cores are known, binding takes each thread for one.
    topology.cpus.push_back({.id = id,
                             .core = label_of(HWLOC_OBJ_CORE, thread, -1 - id),
                             .numa = first_of(thread->nodeset),
                             .package = label_of(HWLOC_OBJ_PACKAGE, thread),
                             .l1_cache = label_of(HWLOC_OBJ_L1CACHE, thread),
                             .l2_cache = label_of(HWLOC_OBJ_L2CACHE, thread),
                             .l3_cache = label_of(HWLOC_OBJ_L3CACHE, thread)});
  }
  return topology;
}

}  // namespace

const HostTopology& discover_topology() {
  // It is never destroyed, since a program may still call MPI from its exit handlers.
  static const HostTopology& found = *new HostTopology(ask_hwloc());
  return found;
}

}  // namespace railmpi
