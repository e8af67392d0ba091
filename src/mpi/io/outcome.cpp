#include "mpi/io/outcome.hpp"

#include <algorithm>
#include <new>

#include "mpi/coll/collectives.hpp"
#include "mpi/core/error_codes.hpp"

namespace railmpi::mpi::file {

void Outcome::attempt(const std::function<void()>& work) {
  if (failed()) return;
  try {
    work();
  } catch (const Error& error) {
    class_ = error.error_class();
    cause_ = error.what();
  } catch (const std::bad_alloc&) {
    class_ = ErrorClass::kNoMem;
    cause_ = "out of memory";
  }
}

void Outcome::check() const {
  if (failed()) throw Error(class_, cause_);
}

void Outcome::end_job_if_failed() const {
  if (!failed()) return;
  end_job(1, fmt::format("a file access whose request was freed has failed: {} ({})", cause_,
                         name_of_code(code_of(class_))));
}

void Outcome::plan_poll(Schedule& schedule) { plan_allgather(schedule, class_, classes_); }

void Outcome::plan_cause(Schedule& schedule) {
  shared_cause_ = {};
  cause_.copy(shared_cause_.data(), shared_cause_.size());
  collective::broadcast(schedule, Buffer::of(bytes_of(shared_cause_)), culprit());
}

void Outcome::adopt(int own_rank) {
  if (own_rank == culprit()) return;
  shared_cause_.back() = '\0';
  class_ = classes_[culprit()];
  cause_ = fmt::format("on rank {} of the file's group: {}", culprit(), shared_cause_.data());
}

void Outcome::agree(collective::Team& team) {
  run(team, [&](Schedule& schedule) { plan_poll(schedule); });
  if (!anyone_failed()) return;
  run(team, [&](Schedule& schedule) { plan_cause(schedule); });
  adopt(team.rank);
}

int Outcome::culprit() const {
  const auto failure = [](ErrorClass each) { return each != ErrorClass::kSuccess; };
  return static_cast<int>(std::ranges::find_if(classes_, failure) - classes_.begin());
}

}  // namespace railmpi::mpi::file
