// The puts and gets of one reliable queue pair, and the account of how far they got.
//
// A responder takes packets in the order of their numbers, and a halted one takes no more. So the
// number that it expected next divides the stream exactly, even within a write. A device that has
// died tells no number. For that case each request of a write may be followed by a *log entry*: a
// second write, of the count of packets so far, to a word that outlives the device.
#pragma once

#include <deque>

#include "transport/accessor.hpp"
#include "transport/verbs/rc/bounce_pool.hpp"

namespace railmpi::transport::verbs {

class DataPath;
class RcConnection;

// It is in its path's list while it waits for a bounce buffer.
class RcAccessor final : public Accessor, public ListNode<> {
 public:
  RcAccessor(RcConnection& connection, DataPath& path) : connection_(&connection), path_(&path) {}

  bool is_lost() const override { return connection_ == nullptr; }
  void watch(Watcher& watcher) override { watchers_.push_back(watcher); }
  std::optional<Grant> grant(const Region& region) override;
  Landed landed() const override { return landed_; }
  void start(Operation& operation) override;
  std::size_t landed_of(const Operation& write, const Landed& account) const override;

  // For the connection. The requests up to this one have succeeded.
  void on_done(std::uint32_t serial);
  void on_refused(std::uint32_t serial) { refused_ = serial; }
  void post_waiting();
  // It is halted, and no read can land any more.
  void on_lost();
  // Also when it is being destroyed, and the operations may be gone.
  void detach();

 private:
  // One work request.
  struct Piece {
    // Null for a log entry.
    Operation* operation = nullptr;
    std::size_t size = 0;
    std::optional<BouncePool::Buffer> buffer;
    std::uint64_t first_packet = 0;
    std::uint32_t serial = 0;
  };

  // These three are false if the request must wait.
  bool post_log_entry();
  bool post_piece_of(Operation& operation);
  bool post(Operation* operation, MutableBytes local, RemoteKey remote, bool is_signalled);
  void complete_acknowledged();
  void release_buffer_of(Piece& piece);

  // Both are null once it is lost.
  RcConnection* connection_;
  DataPath* path_;
  List<Watcher, Watcher> watchers_;

  std::deque<Operation*> waiting_;
  // After the loss these are the requests in doubt, whose operations are only compared.
  std::deque<Piece> pieces_;
  // So many of the first are writes that wait for a read.
  std::size_t acknowledged_ = 0;
  std::size_t buffers_held_ = 0;
  std::optional<RemoteKey> owed_log_entry_;
  std::optional<std::uint32_t> refused_;
  // As they were at the loss.
  std::uint64_t packets_posted_ = 0;
  std::size_t packet_size_ = 0;

  std::uint64_t* log_word_ = nullptr;
  Landed landed_;
};

}  // namespace railmpi::transport::verbs
