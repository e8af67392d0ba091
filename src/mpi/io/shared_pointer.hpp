// A file's shared pointer.
#pragma once

#include "mpi/io/keeper.hpp"

namespace railmpi::mpi::file {

class SharedPointer final : public Keeper {
 public:
  explicit SharedPointer(Comm& comm) : Keeper(comm, Subject::kSharedPointer) {}

  // Moves it on, and returns where it was.
  Offset take(Offset etypes);
  // The same for all ranks, in their order. Collective.
  Offset take_in_order(Offset etypes);
  // Only at rank 0.
  void set(Offset position);

 private:
  std::optional<Answer> consider(int rank, Offset etypes) override;
  Offset take_here(Offset etypes);

  Offset position_ = 0;
};

}  // namespace railmpi::mpi::file
