// The resources have hwloc's names, as in the standard's examples.
#include "mpi/topo/hardware.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "bootstrap/this_host.hpp"
#include "mpi/coll/collectives.hpp"
#include "mpi/comm/context.hpp"
#include "mpi/comm/new_comm.hpp"
#include "mpi/dynamic/ports.hpp"
#include "topology/topology.hpp"

namespace railmpi::mpi {
namespace {

using engine::PeerId;

constexpr std::string_view kResourceKey = "mpi_hw_resource_type";
constexpr std::string_view kSharedMemory = "mpi_shared_memory";
constexpr std::string_view kProvider = "hwloc://";

CpuPlaces own_places() {
  const HostTopology host = HostTopology::unpack(ask_launcher({bootstrap::Topic::kTopology}));
  return host.places_of(bootstrap::allowed_cpus());
}

std::string uri_of(const CpuPlace& place) { return fmt::format("{}{}", kProvider, place.kind); }

// Processes go together if they have one color and are within reach of each other.
struct Share {
  int color = kUndefined;
  enum class Reach : std::uint8_t { kProcess, kHost, kJob } reach = Reach::kHost;
};

Share share_of_resource(std::string_view resource) {
  if (resource == kSharedMemory) return {0};
  if (resource.starts_with(kProvider)) resource.remove_prefix(kProvider.size());
  for (const CpuPlace& place : own_places()) {
    if (to_lower(place.kind) == to_lower(resource)) return {place.instance.value_or(kUndefined)};
  }
  return {};
}

Share guided_share(SplitType type, const Info& hints) {
  const std::optional<std::string_view> resource = info_get(hints, kResourceKey);
  const std::optional<std::string_view> set = info_get(hints, "mpi_pset_name");
  if (type == SplitType::kHwGuided || !set)
    return resource ? share_of_resource(*resource) : Share();
  if (resource) fail(ErrorClass::kInfo, "info has both {} and mpi_pset_name", kResourceKey);
  if (set == "mpi://WORLD") return {0, Share::Reach::kJob};
  return set == "mpi://SELF" ? Share{0, Share::Reach::kProcess} : Share();
}

// The largest kind of resource that tells some of the processes apart. Collective, even for those
// that do not take part.
std::optional<CpuPlace> dividing_place(Comm& comm, bool takes_part) {
  struct Range {
    std::uint32_t highest;
    std::uint32_t inverse_of_lowest;
  };
  const CpuPlaces places = takes_part ? own_places() : CpuPlaces();
  std::array<Range, std::tuple_size_v<CpuPlaces>> ranges{};
  for (std::size_t level = 0; takes_part && level < places.size(); ++level) {
    const auto label = static_cast<std::uint32_t>(places[level].instance.value_or(-1));
    ranges[level] = {label, ~label};
  }
  run(comm.team, [&](collective::Schedule& schedule) { plan_maximum(schedule, room_of(ranges)); });
  if (!takes_part) return std::nullopt;

  for (const Group* group : {&comm.local(), comm.inter() ? &comm.remote() : &comm.local()}) {
    for (int rank = 0; rank < group->size(); ++rank) {
      if (engine().host_of(group->peers()[rank]) != engine().host_of(runtime().peer))
        return places[0];
    }
  }
  for (std::size_t level = 0; level < places.size(); ++level) {
    if (ranges[level].highest != ~ranges[level].inverse_of_lowest) return places[level];
  }
  return std::nullopt;
}

}  // namespace

Ref<Comm> comm_split_type(Comm& comm, std::optional<SplitType> type, int key, Info* hints) {
  Share share;
  if (type == SplitType::kShared) {
    share.color = 0;
  } else if (type && type != SplitType::kHwUnguided && hints != nullptr) {
    share = guided_share(*type, *hints);
  }
  // A process that passes MPI_UNDEFINED cannot know that the others' split is not unguided.
  const std::optional<CpuPlace> place = dividing_place(comm, type == SplitType::kHwUnguided);
  if (place && place->instance) {
    share.color = *place->instance;
    if (hints != nullptr) hints->set(kResourceKey, uri_of(*place));
  }

  const engine::PeerList job = engine().job_peers();
  const auto within_reach = [&](PeerId peer) {
    if (share.reach == Share::Reach::kProcess) return peer == runtime().peer;
    if (share.reach == Share::Reach::kJob) return peer - job[0] < static_cast<PeerId>(job.size());
    return engine().host_of(peer) == engine().host_of(runtime().peer);
  };
  return hinted(split_among(comm, share.color, key, within_reach), hints);
}

Ref<Info> get_hw_resource_info() {
  Ref<Info> info = make<Info>();
  for (const CpuPlace& place : own_places()) {
    if (place.exists) info->set(uri_of(place), place.instance ? "true" : "false");
  }
  return info;
}

}  // namespace railmpi::mpi
