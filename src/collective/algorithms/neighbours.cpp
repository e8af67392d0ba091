// The collectives of a topology, in which a rank talks only to its neighbours.
#include "collective/collectives.hpp"

namespace railmpi::collective {
namespace {

template <typename BlockFor>
void exchange_with(Schedule& schedule, const Neighbours& neighbours, const BlockFor& block_for,
                   const Blocks& receive) {
  // A graph has no order of transfers in which a narrower window could not deadlock.
  schedule.allow_in_flight(neighbours.sources.size() + neighbours.destinations.size());
  for (int turn = 0; turn < std::ssize(neighbours.sources); ++turn) {
    // On a ring of one or two, both neighbours are one rank, which sends downwards first. That
    // message comes from above.
    const int place = neighbours.in_opposite_pairs ? turn ^ 1 : turn;
    const int source = neighbours.sources[place];
    if (source >= 0) schedule.receive_at_most(source, receive[place]);
  }
  for (int place = 0; place < std::ssize(neighbours.destinations); ++place) {
    const int destination = neighbours.destinations[place];
    if (destination >= 0) schedule.send(destination, block_for(place));
  }
}

}  // namespace

void neighbour_allgather(Schedule& schedule, const Neighbours& neighbours, const Buffer& send,
                         const Blocks& receive) {
  const auto block_for = [&](int) { return send; };
  exchange_with(schedule, neighbours, block_for, receive);
}

void neighbour_alltoall(Schedule& schedule, const Neighbours& neighbours, const Blocks& send,
                        const Blocks& receive) {
  const auto block_for = [&](int place) { return send[place]; };
  exchange_with(schedule, neighbours, block_for, receive);
}

}  // namespace railmpi::collective
