#include "topology/shared_topology.hpp"

#include <pthread.h>

#include <algorithm>
#include <cerrno>

namespace railmpi {
namespace {

// The most that Linux can be built for.
constexpr std::size_t kMostCpus = 8192;

struct Store {
  pthread_mutex_t mutex;
  // Zero until `cpus` is complete.
  std::size_t count;
  std::array<Cpu, kMostCpus> cpus;
};

Store& store_in(const Mapping& mapping) { return *reinterpret_cast<Store*>(mapping.data()); }

}  // namespace

SharedSegment make_topology_segment() {
  SharedSegment segment = SharedSegment::create(sizeof(Store));
  if (!segment) return segment;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&store_in(segment.mapping).mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  return segment;
}

HostTopology shared_topology(int segment_id) {
  const SharedSegment segment = SharedSegment::attach(segment_id, sizeof(Store));
  if (!segment) return discover_topology();
  Store& store = store_in(segment.mapping);
  if (pthread_mutex_lock(&store.mutex) == EOWNERDEAD) pthread_mutex_consistent(&store.mutex);
  const Owned<pthread_mutex_t, pthread_mutex_unlock> lock(&store.mutex);
  if (store.count == 0) {
    const std::vector<Cpu>& cpus = discover_topology().cpus;
    if (cpus.size() > kMostCpus) return {cpus};
    std::ranges::copy(cpus, store.cpus.begin());
    store.count = cpus.size();
  }
  return {{store.cpus.begin(), store.cpus.begin() + store.count}};
}

}  // namespace railmpi
