#include "mpi/p2p/completion.hpp"

#include "mpi/core/error_codes.hpp"

namespace railmpi::mpi {
namespace {

std::string describe_truncation(const Status& status) {
  return fmt::format("a message of {} bytes from rank {} with tag {} does not fit a buffer of {}",
                     status.sent_size, status.source, status.tag, status.size);
}

}  // namespace

int Failures::conclude(Request& request, int index, bool watches) {
  try {
    request.activity->conclude(watches);
    return 0;
  } catch (const std::exception&) {
    return note(request, current_failure(), index);
  }
}

int Failures::note_truncation(const Request& request, const Status& status, int index) {
  return note(request, {code_of(ErrorClass::kTruncate), describe_truncation(status)}, index);
}

int Failures::note(const Request& request, Failure failure, int index) {
  const int code = failure.code;
  if (first_) return code;
  if (!failure.owner) failure.owner = request.owner;
  first_ = std::make_unique<Failure>(std::move(failure));
  index_ = index;
  return code;
}

void Failures::raise_alone() const { raise(*first_); }

void Failures::raise_in_status() const {
  raise(first_->owner, ErrorClass::kInStatus, fmt::format("request {}: {}", index_, first_->cause));
}

void fail_truncated(Comm& comm, const Status& status) {
  raise(Ref<ErrorOwner>(comm), ErrorClass::kTruncate, describe_truncation(status));
}

}  // namespace railmpi::mpi
