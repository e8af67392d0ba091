#include "engine/flow/bundler.hpp"

namespace railmpi::engine {
namespace {

// A message must have room to share a frame with this many, to make up for the extra copy.
constexpr std::size_t kLeastCompany = 8;

}  // namespace

Bundler::Bundler(EventLoop& loop, Outbox& outbox, const Tunables& tunables)
    : loop_(loop), outbox_(outbox), tunables_(tunables), timer_(loop, [this] { release(); }) {}

bool Bundler::try_send(Peer& peer, const Envelope& envelope, const datatype::Buffer& data,
                       std::uint32_t polls) {
  Peer::Burst& burst = peer.burst;
  if (burst.bundle) return try_append(bundles_[*burst.bundle], envelope, data);
  if (std::exchange(burst.polls, polls) != polls) burst.length = 0;
  if (std::max(data.size, sizeof(wire::Eager)) > capacity_for(peer) / kLeastCompany ||
      peer.allowance == 0) {
    burst.length = 0;
  } else if (++burst.length == 2) {
    const Instant start = loop_.now();
    if (!peer.try_send_short(envelope, data)) return false;
    const Instant end = loop_.now();
    burst.until = end + (end - start);
    return true;
  } else if (burst.length > 2) {
    burst.length = 0;
    if (open_ < bundles_.size() && loop_.now() <= burst.until) {
      open(peer);
      return try_append(bundles_[*burst.bundle], envelope, data);
    }
  }
  return peer.try_send_short(envelope, data);
}

void Bundler::open(Peer& peer) {
  Bundle& bundle = bundles_[open_];
  if (!bundle.memory)
    bundle.memory = std::make_unique_for_overwrite<std::byte[]>(tunables_.bundle_size);
  const wire::Bundle header;
  std::memcpy(bundle.memory.get(), &header, sizeof header);
  bundle.size = sizeof header;
  bundle.peer = &peer;
  bundle.allowance = std::exchange(peer.allowance, 0) - 1;
  peer.burst.bundle = static_cast<std::uint8_t>(open_++);
  if (!timer_.running()) timer_.start(tunables_.bundle_hold);
}

bool Bundler::try_append(Bundle& bundle, const Envelope& envelope,
                         const datatype::Buffer& data) const {
  const auto length = static_cast<std::uint32_t>(sizeof(wire::Eager) + data.size);
  const std::size_t room = capacity_for(*bundle.peer) - bundle.size;
  if (data.size > room || sizeof length + length > room) return false;
  std::byte* end = bundle.memory.get() + bundle.size;
  std::memcpy(end, &length, sizeof length);
  wire::build(end + sizeof length, wire::Eager(envelope), data, 0, data.size);
  bundle.size += sizeof length + length;
  bundle.peer->count_message(data.size);
  return true;
}

void Bundler::release() {
  for (const Bundle& bundle : std::span(bundles_).first(std::exchange(open_, 0))) {
    Peer& peer = *bundle.peer;
    peer.burst.bundle.reset();
    if (!peer.throttles_us && !peer.failed()) peer.allowance = bundle.allowance;
    peer.send_or_queue({bundle.memory.get(), bundle.size});
    outbox_.flush(peer);
  }
}

}  // namespace railmpi::engine
