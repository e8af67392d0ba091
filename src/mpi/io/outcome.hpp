// How the ranks of a collective call come to report the same error.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "collective/collectives.hpp"
#include "mpi/datatype/datatypes.hpp"

namespace railmpi::mpi::file {

using collective::Schedule;

// Keeps a rank's first failure, so that the rank can go on taking part.
class Outcome {
 public:
  // Does nothing after a failure.
  void attempt(const std::function<void()>& work);
  bool failed() const { return class_ != ErrorClass::kSuccess; }
  // Throws the failure, if there is one.
  void check() const;
  // For an access whose request the program has freed: MPI makes its failure fatal.
  void end_job_if_failed() const;

  // The ranks run the first schedule and, if anyone failed, the second. Each then adopts the
  // failure of the lowest such rank.
  void plan_poll(Schedule&);
  bool anyone_failed() const { return culprit() < std::ssize(classes_); }
  void plan_cause(Schedule&);
  void adopt(int own_rank);
  // All of that, waiting for the others. So it is a barrier too.
  void agree(collective::Team&);

 private:
  int culprit() const;

  ErrorClass class_ = ErrorClass::kSuccess;
  std::string cause_;
  std::vector<ErrorClass> classes_;
  std::array<char, 384> shared_cause_{};
};

// Equal blocks, one for each rank.
template <Plain T>
collective::Blocks blocks_of(const std::vector<T>& values) {
  return {values.data(), sizeof(T), *named_datatype(datatype::Predefined::kByte).type};
}

template <Plain T>
void plan_allgather(Schedule& schedule, const T& own, std::vector<T>& all) {
  all.resize(schedule.size());
  collective::allgather(schedule, Buffer::of(bytes_of(own)), blocks_of(all));
}

}  // namespace railmpi::mpi::file
