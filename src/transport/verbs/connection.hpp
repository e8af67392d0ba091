// One reliable queue pair: frames out, and reads.
#pragma once

#include <list>

#include "transport/verbs/queue_pair.hpp"

namespace railmpi::transport::verbs {

class DataPath;

// It is in its path's list while reads wait for the send budget.
class RcConnection final : public Connection, public ListNode<> {
 public:
  RcConnection(DataPath& path, const Route& route, std::uint32_t first_psn, Receiver& receiver);
  ~RcConnection() override;

  std::size_t max_frame_size() const override { return kRdmaFrameSize; }
  PathLabel label() const override;
  std::uint64_t epoch() const override;
  bool is_on(const Rail& rail) const override;
  bool post(ByteView frame) override;
  std::unique_ptr<Region> expose(MutableBytes memory, Access access) override;
  void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) override;
  bool splits_reads() const override { return true; }
  void close() override;

  const ibv_qp* qp() const { return qp_.get(); }
  const Route& route() const { return route_; }
  const QpAddress& local() const { return local_; }
  // Nothing until join().
  const std::optional<QpAddress>& remote() const { return remote_; }
  void join(const QpAddress& remote);
  // Like post(), for registered memory outside the arena.
  bool post_piece(ibv_sge piece);

  Receiver& receiver() const { return *receiver_; }
  void deliver_to(Receiver& receiver) { receiver_ = &receiver; }

  void on_send_done(std::uint64_t id);
  // Also for a request that failed.
  void retire_until(std::uint64_t id);
  void post_reads();
  // Stops all traffic, for good.
  void halt();
  bool halted() const { return depth_ == 0; }
  // Whether the adapter has handed back every read. Until then one may land, even after halt().
  bool flushed() const { return read_pieces_in_flight_ == 0; }

 private:
  struct Read {
    RemoteKey source;
    MutableBytes into;
    std::uint32_t local_key = 0;
    std::uint64_t token = 0;
  };

  std::uint32_t in_flight() const { return posted_ - retired_; }
  void stage_bare(ByteView frame);
  void post_read_piece();
  void submit(ibv_send_wr& request);
  [[gnu::cold]] void on_refused(int error);

  DataPath& path_;
  Receiver* receiver_;
  OwnedQp qp_;
  std::uint32_t depth_;
  std::uint32_t inline_size_;
  // Serial numbers of requests. A completion retires its own and all before it.
  std::uint32_t posted_ = 0;
  std::uint32_t signalled_ = 0;
  std::uint32_t retired_ = 0;
  std::uint32_t read_pieces_in_flight_ = 0;
  // Filled in once, but for what differs between frames.
  ibv_sge frame_piece_{};
  ibv_send_wr frame_request_{};

  std::list<Read> waiting_reads_;
  std::list<Read> posted_reads_;
  // Only on a device that cannot send a bare frame inline: a copy for each request.
  Mapping bare_copies_;
  OwnedMr bare_registration_;

  Route route_;
  QpAddress local_;
  std::optional<QpAddress> remote_;
  std::optional<fabric::ServiceClass> granted_class_;
};

}  // namespace railmpi::transport::verbs
