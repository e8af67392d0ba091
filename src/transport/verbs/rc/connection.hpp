// One reliable queue pair: frames in and out, and reads.
#pragma once

#include <list>

#include "base/crypto.hpp"
#include "transport/verbs/port_connection.hpp"
#include "transport/verbs/rc/accessor.hpp"
#include "transport/verbs/rc/bounce_pool.hpp"
#include "transport/verbs/rc/send_budget.hpp"
#include "transport/verbs/rc/use.hpp"
#include "transport/verbs/rc/write_ring.hpp"

namespace railmpi::transport::verbs {

class DataPath;

inline constexpr std::uint32_t kPsnMask = 0xffffff;

// The last message of a handshake. It travels as a RingNote does, and is told from one by its size.
using ProofNote = ProofOfSize<12>;

// It is in its path's list while reads, writes or notes wait for room.
class RcConnection final : public PortConnection, public ListNode<> {
 public:
  RcConnection(DataPath& path, const QpPath& qp_path, std::uint32_t first_psn, Receiver& receiver);
  ~RcConnection() override;

  PathLabel label() const override;
  bool post(ByteView frame) override;
  std::unique_ptr<Region> expose(MutableBytes memory, Access access) override;
  void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) override;
  std::shared_ptr<Accessor> accessor() override;
  bool has_delivered_all_but(const Tail& tail) const override;
  bool halted() const override { return depth_ == 0; }
  void break_off(std::string reason) override;
  void retire() override;

  const ibv_qp* qp() const { return qp_.get(); }
  void join(const QpAddress& remote);
  // Like post(), for memory that is registered already.
  bool post_piece(ibv_sge piece);
  // Likewise, before the first frame.
  bool post_proof(const ProofNote& note);
  const std::optional<ProofNote>& peer_proof() const { return peer_proof_; }

  // The first moves with any traffic, and the second when something comes from the far end.
  std::uint32_t traffic_count() const { return posted_ + receives_; }
  std::uint32_t completion_count() const { return retired_ + receives_; }
  bool has_requests() const { return in_flight() != 0; }
  // Has the adapter report when the peer's has all that was posted, unless it will anyway.
  void ask_for_completion();
  Use use;

  // A receive has completed. Whatever the peer wrote to its ring before comes first.
  [[gnu::always_inline]] void on_receive(ByteView frame) {
    if (--frames_until_review_ == 0) [[unlikely]] {
      return review_ring_and_deliver(frame);
    }
    deliver(frame);
  }
  void on_note(ByteView contents);
  // These two are for one that has a ring to read. The first says whether there was any frame.
  bool read_ring();
  void revoke_ring();

  void on_send_done(std::uint64_t id);
  void on_send_failed(std::uint64_t id, bool was_refused = false);
  // Also for a request that failed.
  void retire_until(std::uint64_t id);
  void post_waiting();
  // Stops all traffic, for good.
  void halt();
  // Halts it, and has the adapter say which requests it had not carried out.
  void halt_and_flush();
  // Until the adapter has handed back every read, one may land, even after halt().
  bool is_reading() const { return read_pieces_in_flight_ != 0; }
  bool flushed() const { return !is_reading() && (first_failed_ || in_flight() == 0); }
  // When it has left its path.
  void on_retired();

  // For the accessor. The packets count from the first, and so does the query, which wraps.
  std::uint32_t inline_size() const { return inline_size_; }
  std::size_t largest_access() const;
  bool admits_access(bool is_read);
  bool admits_log_entry();
  // Returns the request's serial number.
  std::uint32_t post_access(ibv_send_wr& request);
  std::uint64_t packets_posted() const;
  std::optional<std::uint32_t> query_packets_taken() const;
  // Whether that query can be believed. Nothing until a frame has come.
  std::optional<bool> tells_packets_taken() const;

 private:
  struct Read {
    RemoteKey source;
    MutableBytes into;
    std::uint32_t local_key = 0;
    std::uint64_t token = 0;
  };

  struct Bounced {
    std::uint32_t serial = 0;
    BouncePool::Buffer buffer;
  };

  std::uint32_t in_flight() const { return posted_ - retired_; }
  bool has_room() const;
  bool next_is_signalled() const;
  void prepare_quick_request();
  [[gnu::noinline]] bool post_otherwise(ByteView frame);
  bool post_bounced(ByteView frame);
  void submit_frame(ByteView frame, ibv_wr_opcode opcode);
  void submit_piece(ibv_sge piece, unsigned flags);
  void post_reads();
  void post_read_piece();
  void submit(ibv_send_wr& request);
  void post_and_count(PostCall call, ibv_send_wr& request);
  [[gnu::always_inline]] void deliver(ByteView frame) {
    ++receives_;
    receiver_->on_frame(*this, frame);
  }
  [[gnu::cold]] void on_refused(int error);

  // connection_rings.cpp
  bool post_to_ring(ByteView frame);
  [[gnu::noinline]] void review_ring_and_deliver(ByteView frame);
  void post_notes();
  bool post_note(const RingNote& note);

  DataPath& path_;
  SendBudget& budget_;
  OwnedQp qp_;
  std::uint32_t depth_;
  std::uint32_t inline_size_;
  // Serial numbers of requests. A completion retires its own and all before it.
  std::uint32_t posted_ = 0;
  std::uint32_t signalled_ = 0;
  std::uint32_t retired_ = 0;
  std::uint32_t read_pieces_in_flight_ = 0;
  // The next inline send is made ready beforehand. It takes frames shorter than this.
  std::size_t quick_limit_ = 0;
  ibv_sge quick_piece_{};
  ibv_send_wr quick_request_{};
  PostCall post_quickly_ = nullptr;

  // The frames that have not gone through a ring, each way.
  std::uint32_t sends_ = 0;
  std::uint32_t receives_ = 0;
  bool places_in_order_ = false;
  std::uint32_t frames_per_offer_ = 64;
  std::uint32_t frames_until_review_ = frames_per_offer_;
  std::unique_ptr<RingReader> reader_;
  std::unique_ptr<RingWriter> writer_;
  bool owes_closed_ = false;

  // The quick request is one packet, so only the others keep this count: up to which serial number.
  std::uint64_t packets_ = 0;
  std::uint32_t packets_counted_until_ = 0;
  std::shared_ptr<RcAccessor> accessor_;

  std::list<Read> waiting_reads_;
  std::list<Read> posted_reads_;
  // Oldest first.
  std::vector<Bounced> bounced_;
  // Only on a device that cannot send a bare frame inline: a copy for each request.
  Mapping bare_copies_;
  OwnedMr bare_registration_;

  std::optional<fabric::ServiceClass> granted_class_;
  std::optional<ProofNote> peer_proof_;
  // Serial numbers again. All before the first that failed have arrived.
  std::optional<std::uint32_t> first_failed_;
  // That of ask_for_completion(), until it has succeeded.
  std::optional<std::uint32_t> asking_;
  std::uint32_t posted_until_halt_ = 0;
};

}  // namespace railmpi::transport::verbs
