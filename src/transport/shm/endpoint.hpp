// The one header of a provider that the engine includes, so that a short send makes no call.
#pragma once

#include "transport/local.hpp"
#include "transport/shm/peer_memory.hpp"
#include "transport/shm/sender.hpp"

namespace railmpi::transport::shm {

class Segment;

class Endpoint final : public LocalEndpoint {
 public:
  static constexpr std::size_t kLargestShortFrame = sizeof Cell::frame;

  Endpoint(Segment& segment, std::size_t member, const Settings& settings);

  // It may decline though reserve() would not.
  template <typename Build>
  [[gnu::always_inline]] bool try_send_short(std::size_t size, Build&& build) {
    return sender_.try_send_small(size, build);
  }

 private:
  std::byte* reserve(std::size_t size) override { return sender_.reserve(size); }
  void commit(std::size_t size) override { sender_.commit(size); }
  std::size_t room_for(std::size_t count, std::size_t size) override {
    return sender_.room_for(count, size);
  }
  std::size_t warm_buffers() const override { return sender_.warm_buffers(); }

  bool can_copy() override { return memory_.usable(); }
  bool copy_from(std::uint64_t address, MutableBytes into) override {
    return memory_.read(address, into);
  }
  bool copy_to(std::uint64_t address, ByteView from) override {
    return memory_.write(from, address);
  }

  Offers& offers() override;
  void wake_if_asleep() override { sender_.wake_reader_if_asleep(); }
  const std::atomic<bool>& is_asleep() const override { return sender_.reader_is_asleep(); }
  void wake_service_thread() override { sender_.wake_service_thread(); }
  std::shared_ptr<SharedArea> shared_area() override;

  Sender sender_;
  PeerMemory memory_;
  Segment& segment_;
  std::size_t member_;
};

}  // namespace railmpi::transport::shm
