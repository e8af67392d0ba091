// Requests for operations that the program carries out itself.
#pragma once

#include <functional>

#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {

// The entry layer wraps the program's functions in these. Each returns an error code.
struct RequestCallbacks {
  std::function<int(Status&)> query;
  std::function<int()> free;
  std::function<int(bool complete)> cancel;
};

Request& grequest_start(RequestCallbacks);
void grequest_complete(Request&);

}  // namespace railmpi::mpi
