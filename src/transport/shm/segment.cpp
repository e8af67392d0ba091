#include "transport/shm/segment.hpp"

#include <unistd.h>

#include <limits>

#include "base/system/shared_memory.hpp"

namespace railmpi::transport::shm {

using namespace std::chrono_literals;

SocketName Segment::open_doorbell(std::function<void()> on_wake) {
  doorbell_.emplace();
  service_bell_.emplace();
  service_bell_watch_.emplace(loop_, service_bell_->fd(), Readiness::kReadable, Urgency::kControl,
                              [this, on_wake = std::move(on_wake)] {
                                service_bell_->silence();
                                if (own_ != nullptr) on_wake();
                              });
  return receiver_.emplace().name();
}

void Segment::stand_alone() { move_in(Mapping::anonymous(sizeof(Inbox)), 0); }

void Segment::create(std::span<const SocketName> other_members, const Secret& secret) {
  const std::size_t members = other_members.size() + 1;
  constexpr std::size_t kMostMembers = std::numeric_limits<decltype(Cell::sender)>::max();
  if (members > kMostMembers) fail("{} ranks on one host exceed {}", members, kMostMembers);

  auto [file, memory] = SharedMemory::create("railmpi", members * sizeof(Inbox));
  receiver_.reset();
  for (const SocketName& member : other_members) send_file(member, file, secret);
  move_in(std::move(memory), 0);
}

void Segment::join(std::size_t member, std::size_t members, const Secret& secret) {
  move_in(SharedMemory::map(std::move(receiver_.value()).receive(secret), members * sizeof(Inbox)),
          member);
}

void Segment::move_in(Mapping memory, std::size_t member) {
  memory_ = std::make_shared<Mapping>(std::move(memory));
  bounce_buffers_ = BounceBuffers(memory_->bytes(), memory_->bytes().size() / sizeof(Inbox));
  self_ = member;
  proof_ = random_number();

  own_ = &inbox(self_);
  own_->owner = {.doorbell = doorbell_ ? doorbell_->address() : Doorbell::Address{},
                 .service_bell = service_bell_ ? service_bell_->address() : Doorbell::Address{},
                 .process = getpid(),
                 .proof_address = std::bit_cast<std::uint64_t>(&proof_),
                 .proof = proof_};
  readers_[0] = Reader(Ring(own_->bulk));
  readers_[1] = Reader(Ring(own_->queue));
  for (std::size_t i = 0; i < kPrivateRings; ++i)
    readers_[kSharedRings + i] = Reader(Ring(own_->rings[i]));
  if (doorbell_) {
    doorbell_watch_.emplace(loop_, doorbell_->fd(), Readiness::kReadable, Urgency::kData,
                            [this] { doorbell_->silence(); });
  }
}

Sender Segment::sender_to(std::size_t member) {
  return {inbox(member), static_cast<std::uint16_t>(self_), bounce_buffers_.stack_for(member),
          doorbell_ ? &*doorbell_ : nullptr};
}

// Senders use no fence, so one may miss the flag just as we miss its frame. The first sleep is
// therefore short; once the flag has stood that long, every sender sees it.
Duration Segment::arm() {
  if (!doorbell_) return kForever;
  const bool stood = own_->asleep.exchange(true, std::memory_order_seq_cst);
  return stood ? 250ms : 1ms;
}

std::uint32_t Segment::make_offer() {
  if (++last_ticket_ == 0) ++last_ticket_;
  own_->offer.store(last_ticket_, std::memory_order_release);
  return last_ticket_;
}

}  // namespace railmpi::transport::shm
