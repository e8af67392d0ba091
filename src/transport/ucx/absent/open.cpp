#include "transport/ucx/open.hpp"

namespace railmpi::transport::ucx {

std::unique_ptr<Network> open(const Context& /*context*/, const Settings& /*settings*/) {
  fail("--transport ucx needs a RailMPI that was built with UCX's headers");
}

}  // namespace railmpi::transport::ucx
