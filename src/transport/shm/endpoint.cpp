#include "transport/shm/endpoint.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "transport/shm/segment.hpp"

namespace railmpi::transport::shm {

Endpoint::Endpoint(Segment& segment, std::size_t member, const Settings& settings)
    : sender_(segment.sender_to(member)), segment_(segment), member_(member) {
  if (settings.single_copy) memory_ = segment.memory_of(member);
  eager_limit = settings.tunables.shm_eager_limit;
  fragment_size = settings.tunables.shm_fragment_size;
  RAILMPI_ASSERT(std::max(eager_limit, fragment_size) + kLocalHeaderRoom <= kMaxFrameSize);
}

Offers& Endpoint::offers() { return segment_.offers_of(member_); }

std::shared_ptr<SharedArea> Endpoint::shared_area() { return segment_.area_of(member_); }

}  // namespace railmpi::transport::shm
