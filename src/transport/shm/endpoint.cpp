#include "transport/shm/endpoint.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "datatype/pack/vector_copy.hpp"
#include "transport/shm/segment.hpp"

namespace railmpi::transport::shm {
namespace {

constexpr std::size_t kLargestBounced = BounceBuffer::kCapacity - kCacheLine;
// Enough to keep the sender busy until the receiver's CTS is there.
constexpr std::size_t kMostPrefixBuffers = 4;

}  // namespace

Endpoint::Endpoint(Segment& segment, std::size_t member, const Settings& settings)
    : sender_(segment.sender_to(member)), segment_(segment), member_(member) {
  if (settings.single_copy) memory_ = segment.memory_of(member);
  eager_limit = settings.tunables.shm_eager_limit;
  fragment_size = settings.tunables.shm_fragment_size;
  fragment_start = kCacheLine;
  RAILMPI_ASSERT(std::max(eager_limit, fragment_size) + kHeaderRoom <= kMaxFrameSize);
}

// Some are kept for the next prefix, since a rank that ran out in an exchange would get none back.
bool Endpoint::has_bounce_buffer_for(Fragment::Copy copy) const {
  if (copy != Fragment::Copy::kThroughCache) return copy == Fragment::Copy::kEagerPrefix;
  return sender_.bounce_buffers() > (keeps_prefix_room_ ? kMostPrefixBuffers : 0);
}

// The receiver idles during the first fragment, and the sender during the last, so small ones are
// better. But each costs a few cache misses, which are dear where it pays to go past the caches.
std::size_t Endpoint::size_in_ring(const Fragment& fragment) const {
  const std::size_t least = fragment.copy == Fragment::Copy::kPastCache ? 16 * kKiB : 8 * kKiB;
  return std::clamp(round_up(fragment.message.size / 16, kCacheLine), least, fragment_size);
}

std::size_t Endpoint::send_fragment(const Fragment& fragment) {
  const bool bounces = has_bounce_buffer_for(fragment.copy);
  // In an exchange it is faster to wait for the next bounce buffer than to use the ring.
  const bool one_will_come = expected_ != 0 && sender_.has_private_ring();
  if (!bounces && one_will_come && fragment.copy == Fragment::Copy::kThroughCache) return 0;

  const std::size_t size =
      std::min(fragment.size, bounces ? kLargestBounced : size_in_ring(fragment));
  const std::size_t frame_size = kCacheLine + size;
  std::byte* frame = bounces ? sender_.reserve(frame_size) : sender_.reserve_bulk(frame_size);
  if (frame == nullptr) return 0;
  if (fragment.copy == Fragment::Copy::kPastCache && fragment.message.contiguous()) {
    std::array<std::byte, kCacheLine> line{};
    std::ranges::copy(fragment.header, line.begin());
    datatype::copy_past_cache(frame, line.data(), line.size());
    datatype::copy_past_cache(frame + kCacheLine, fragment.message.base + fragment.offset, size);
    datatype::finish_copies_past_cache();
  } else {
    fragment.write(frame, kCacheLine, size);
  }
  bounces ? sender_.commit(frame_size) : sender_.commit_bulk(frame_size);
  return size;
}

std::size_t Endpoint::room_for_prefix(std::size_t size, bool or_none) {
  const std::size_t whole = (size - 1) / kLargestBounced + 1;
  if (or_none && whole > kMostPrefixBuffers) return 0;
  const std::size_t buffers = sender_.bounce_buffers_at_hand(std::min(whole, kMostPrefixBuffers));
  return std::min(size, buffers * kLargestBounced);
}

std::uint32_t Endpoint::make_offer() { return segment_.make_offer(); }

bool Endpoint::withdraw_offer(std::uint32_t ticket) { return segment_.withdraw_offer(ticket); }

std::shared_ptr<SharedArea> Endpoint::shared_area() { return segment_.area_of(member_); }

}  // namespace railmpi::transport::shm
