#include "transport/provider.hpp"

namespace railmpi::transport::ucx {

extern const ProviderType kProviderType{
    .capabilities = {}, .open = [](const Setup& /*setup*/) -> std::unique_ptr<Provider> {
      fail("--transport ucx needs a RailMPI that was built with UCX's headers");
    }};

}  // namespace railmpi::transport::ucx
