// The collectives of a topology, in which a rank talks only to its neighbours.
#include "collective/algorithms/node_stage.hpp"
#include "collective/algorithms/planning.hpp"

namespace railmpi::collective {
namespace {

void exchange_with(Schedule& schedule, const Neighbours& neighbours, const Blocks& send,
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
    if (destination >= 0) schedule.send(destination, send[place]);
  }
}

}  // namespace

void neighbour_allgather(Schedule& schedule, const Neighbours& neighbours, const Buffer& send,
                         const Blocks& receive) {
  neighbour_alltoall(schedule, neighbours, Blocks::all_of(send), receive);
}

void neighbour_alltoall(Schedule& schedule, const Neighbours& neighbours, const Blocks& send,
                        const Blocks& receive) {
  const auto by_messages = [&] { exchange_with(schedule, neighbours, send, receive); };
  // In a graph, a rank does not know its place among its neighbours' neighbours.
  const std::size_t faces = neighbours.in_opposite_pairs ? neighbours.sources.size() : 0;
  // A program may keep a persistent one for each of its fields, and each would open a board.
  if (!is_node_team(schedule.team()) || faces == 0 || faces > kMostBoardFaces ||
      schedule.manner() == Manner::kPersistent) {
    return by_messages();
  }
  on_node(schedule, RAILMPI_ON_BOARD(swap_faces), by_messages, &neighbours, send, receive);
}

}  // namespace railmpi::collective
