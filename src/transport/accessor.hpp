// What Capability::kWrite promises: on a connection that has an Accessor, one end's adapter writes
// and reads the other's memory with no help from its process.
//
// Such a write is no frame, so the engine cannot replay it, and it must not land twice. When the
// connection is lost, the far end's Accessor says how far the stream got, and the near end's works
// out from that how much of each write has landed.
#pragma once

#include "base/list.hpp"
#include "transport/provider.hpp"

namespace railmpi::transport {

// The right to access some memory by one connection.
struct Grant {
  RemoteKey memory;
  // Where writes may be logged, in case the adapter dies and takes its counts with it.
  RemoteKey log;
  // Nonzero if the adapter counts what it has taken. If not, unconfirmed writes may land twice.
  std::uint64_t is_counted = 0;
};

// How far a lost connection's incoming stream got. Only the provider knows what the numbers mean.
struct Landed {
  std::uint64_t logged = 0;
  std::uint32_t counted = 0;
  std::uint32_t has_count = 0;
};

// One run of bytes to move. It stays in place, and so does `local`, while it is under way.
struct Operation {
  enum class Kind : std::uint8_t { kRead, kWrite, kLoggedWrite };
  // A write stays under way until a later read is done: an adapter acknowledges it before the data
  // are in memory, and may die in between. One that is cut off may land until the far end has lost
  // the connection too.
  enum class State : std::uint8_t { kUnderWay, kDone, kRefused, kCutOff };

  Kind kind = Kind::kRead;
  const Grant* grant = nullptr;
  // In the granted memory.
  std::size_t offset = 0;
  MutableBytes local;
  // From the same connection's expose(). Without one, the data pass through bounce buffers.
  const Region* region = nullptr;

  // The Accessor's.
  State state = State::kUnderWay;
  std::size_t posted = 0;
  std::size_t completed = 0;
};

// It may outlive its connection, and the provider.
class Accessor : NonCopyable {
 public:
  class Watcher : public ListNode<Watcher> {
   public:
    // Just before Receiver::on_broken(). It must call no provider.
    virtual void on_lost() = 0;

   protected:
    ~Watcher() {
      if (linked()) unlink();
    }
  };

  virtual ~Accessor() = default;

  // The connection is gone: no operation is under way, and nothing more lands at this end.
  virtual bool is_lost() const = 0;
  virtual void watch(Watcher& watcher) = 0;

  // For the target. `region` is from the connection's expose() with Access::kWindow. Nothing if it
  // cannot be given yet: some frame must have come by this port.
  virtual std::optional<Grant> grant(const Region& region) = 0;
  // Once it is lost.
  virtual Landed landed() const = 0;

  // For the origin. It takes any size but zero, and any number. They are carried out in order, and
  // polls change their states.
  virtual void start(Operation& operation) = 0;
  // How many of the first bytes of a write that was cut off have landed, by the far end's account.
  virtual std::size_t landed_of(const Operation& write, const Landed& account) const = 0;
};

}  // namespace railmpi::transport
