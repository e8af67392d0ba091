#include "mpi/io/shared_pointer.hpp"

#include <algorithm>

#include "mpi/coll/collectives.hpp"
#include "mpi/io/outcome.hpp"

namespace railmpi::mpi::file {
namespace {

// A position that has stuck at the limit is refused when it is used.
Offset moved_on(Offset position, Offset etypes) {
  return position + std::clamp<Offset>(etypes, 0, kMaxOffset - position);
}

}  // namespace

Offset SharedPointer::take(Offset etypes) {
  if (comm().rank() != kRank) return ask(etypes);
  // A keeper that does nothing but write must not starve the others.
  engine().progress();
  return take_here(etypes);
}

// When the keeper has every rank's amount, their earlier questions have all been answered.
Offset SharedPointer::take_in_order(Offset etypes) {
  std::vector<Offset> amounts;
  run(comm().team, [&](Schedule& schedule) { plan_allgather(schedule, etypes, amounts); });
  Offset position = position_;
  if (comm().rank() == kRank) {
    for (const Offset amount : amounts) take_here(amount);
  }
  run(comm().team, [&](Schedule& schedule) {
    collective::broadcast(schedule, Buffer::of(bytes_of(position)), kRank);
  });
  for (int rank = 0; rank < comm().rank(); ++rank) position = moved_on(position, amounts[rank]);
  return position;
}

void SharedPointer::set(Offset position) { position_ = position; }

std::optional<Keeper::Answer> SharedPointer::consider(int rank, Offset etypes) {
  return Answer{rank, take_here(etypes)};
}

Offset SharedPointer::take_here(Offset etypes) {
  return std::exchange(position_, moved_on(position_, etypes));
}

}  // namespace railmpi::mpi::file
