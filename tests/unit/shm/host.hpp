#pragma once

#include <deque>
#include <random>

#include "base/system/system_loop.hpp"
#include "transport/shm/segment.hpp"

namespace railmpi::transport::shm {

// The members of one host, in one process. Member 0 is the receiver.
class Host {
 public:
  explicit Host(std::size_t size) {
    std::vector<SocketName> doorbells;
    for (std::size_t i = 0; i < size; ++i) {
      doorbells.push_back(members_.emplace_back(loops_.emplace_back()).open_doorbell());
    }
    const Secret secret = Secret::random();
    members_[0].create(std::span(doorbells).subspan(1), secret);
    for (std::size_t i = 1; i < size; ++i) members_[i].join(i, size, secret);
  }

  Segment& operator[](std::size_t member) { return members_[member]; }
  EventLoop& loop(std::size_t member) { return loops_[member]; }

  std::size_t discard_frames() {
    std::size_t count = 0;
    members_[0].drain([&](std::size_t, ByteView) { return ++count != 0; });
    return count;
  }

 private:
  std::deque<SystemLoop> loops_;
  std::deque<Segment> members_;
};

inline Bytes frame_number(std::size_t sender, std::uint32_t number) {
  std::minstd_rand random(sender * 1000003 + number + 1);
  random.discard(2);
  const std::size_t limit = random() % 16 == 0 ? kMaxFrameSize : 120;
  Bytes frame(sizeof number + random() % (limit - sizeof number + 1),
              static_cast<std::byte>(random()));
  std::memcpy(frame.data(), &number, sizeof number);
  return frame;
}

inline bool try_send(Sender& link, ByteView frame) {
  std::byte* room = link.reserve(frame.size());
  if (room == nullptr) return false;
  std::memcpy(room, frame.data(), frame.size());
  link.commit(frame.size());
  return true;
}

}  // namespace railmpi::transport::shm
