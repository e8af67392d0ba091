#include "mpi/completion.hpp"

namespace railmpi::mpi {
namespace {

std::string describe_truncation(const Status& status) {
  return fmt::format("a message of {} bytes from rank {} with tag {} does not fit a buffer of {}",
                     status.sent_size, status.source, status.tag, status.size);
}

}  // namespace

void Truncation::note(const Request& request, const Status& status, int index) {
  if (*this) return;
  status_ = status;
  comm_ = request.comm;
  index_ = index;
}

void Truncation::raise_in_status() const {
  throw CommError(comm_, ErrorClass::kInStatus,
                  fmt::format("request {}: {}", index_, describe_truncation(status_)));
}

void fail_truncated(Comm& comm, const Status& status) {
  throw CommError(Ref(comm), ErrorClass::kTruncate, describe_truncation(status));
}

}  // namespace railmpi::mpi
