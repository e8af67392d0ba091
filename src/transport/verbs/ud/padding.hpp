// Zeros that fill a probe up to the MTU. A path may carry small packets and drop large ones.
#pragma once

#include "transport/verbs/device/device.hpp"
#include "transport/verbs/device/qp_path.hpp"

namespace railmpi::transport::verbs {

class Padding : NonCopyable {
 public:
  explicit Padding(Device& device)
      : registration_(
            device.registry().pin(device.domain(), zeros_.bytes(), IBV_ACCESS_LOCAL_WRITE)) {}

  // `size` is at most kLargestMtu.
  ibv_sge piece(std::uint32_t size) const {
    return {address_of(zeros_.data()), size, registration_->lkey};
  }

 private:
  Mapping zeros_ = Mapping::anonymous(kLargestMtu);
  OwnedMr registration_;
};

}  // namespace railmpi::transport::verbs
