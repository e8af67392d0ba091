// A file's shared pointer. Rank 0 keeps it in memory and answers for it from any progress step, the
// service thread's too. So it needs no second file, no lock and no call by rank 0.
#pragma once

#include "engine/task.hpp"
#include "mpi/comm.hpp"
#include "mpi/file/storage.hpp"

namespace railmpi::mpi::file {

class SharedPointer final : engine::Task {
 public:
  // Nothing else sends point-to-point messages on the communicator.
  explicit SharedPointer(Comm& comm) : Task(Presence::kAlways), comm_(comm) {}

  void start_answering();
  // Once no rank can ask any more.
  void stop_answering();

  // Moves it on, and returns where it was.
  Offset take(Offset etypes);
  // The same for all ranks, in their order. Collective.
  Offset take_in_order(Offset etypes);
  // Only at rank 0.
  void set(Offset position);

 private:
  bool advance() override;
  void await_question();
  Offset take_here(Offset etypes);

  Comm& comm_;
  Offset position_ = 0;
  Offset asked_ = 0;
  Offset answered_ = 0;
  engine::Request question_;
  engine::Request answer_;
};

}  // namespace railmpi::mpi::file
