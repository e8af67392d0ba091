// What the program's threads wait for. A wait is entered here only once it goes to sleep, and is
// put into words only when somebody asks.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/event_loop.hpp"
#include "base/list.hpp"
#include "engine/request.hpp"

namespace railmpi::engine {

// Something that would end a wait.
struct Want {
  enum class Kind : std::uint8_t {
    kSend,
    kReceive,
    kProbe,
    kMembers,  // a call by any member of the envelope's context
    kAnyRank,  // a call by any rank
    kTheEnd,   // every rank's last call
    kUnknown,
  };

  static Want of(const Request& request) { return of_state(request); }
  static Want of_state(const RequestState& request);

  Kind kind = Kind::kUnknown;
  Envelope envelope{};
  // The other end of a send, or of a message that waits for a receive.
  PeerId peer = 0;
  std::size_t size = 0;
  // It is matched, or waits only for room: the other end has no further call to make.
  bool moving = false;
};

using Wants = std::vector<Want>;

// For a wait that cannot say more of itself than this.
template <Want::Kind kKind>
struct WantsOnly {
  void operator()(Wants& wants) const { wants.push_back({kKind}); }
};

struct Wait : ListNode<> {
  Wait() = default;
  [[gnu::cold]] ~Wait();

  const char* call = "";
  std::uint64_t serial = 0;
  Instant since;
  std::function<void(Wants&)> describe;
};

class Waits {
 public:
  template <typename Describe>
  [[gnu::noinline, gnu::cold]] std::unique_ptr<Wait> enter(Instant since, Describe describe) {
    std::unique_ptr<Wait> wait = enter(since);
    wait->describe = describe;
    return wait;
  }

  List<Wait>& open() { return open_; }

  // Names the call that the calling thread is in.
  const char* (*name_call)() = nullptr;

 private:
  std::unique_ptr<Wait> enter(Instant since);

  List<Wait> open_;
  std::uint64_t last_serial_ = 0;
};

// The rest of what an engine can tell of itself.
struct Inspection {
  bool program_is_away = false;
  // It has nothing to fetch or to take in.
  bool at_rest = false;
  // Those that may not have all that it sent. Only for an engine that waits.
  std::vector<PeerId> undelivered;
  // At most kShown of each.
  static constexpr std::size_t kShown = 4;
  Wants receives;
  Wants messages;
  std::size_t unmatched_count = 0;
};

}  // namespace railmpi::engine
