// Tells mpiexec which other jobs this process is connected to, so that they end together.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/non_copyable.hpp"

namespace railmpi::mpi {

class Comm;
class Group;

// Shared by all that connects this process to one job. Freeing those does not disconnect it, unless
// the program has disconnected one of them.
class Tie : NonCopyable {
 public:
  using Index = std::map<std::uint32_t, std::weak_ptr<Tie>>;

  static std::shared_ptr<Tie> to(std::uint32_t job);

  explicit Tie(std::uint32_t job) : job_(job) {}
  ~Tie();

 private:
  friend void part_from_other_jobs(Comm&);

  std::uint32_t job_;
  bool untie_at_end_ = false;
};

using Ties = std::vector<std::shared_ptr<Tie>>;

// One for each other job that has a member in either. `remote` may be null.
Ties ties_to(const Group& local, const Group* remote);
// Collective. When it returns at any member, no member is tied by this communicator.
void part_from_other_jobs(Comm&);

}  // namespace railmpi::mpi
