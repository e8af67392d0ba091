// One connection in the making through RDMA CM, at either end.
//
//   asking end                                answering end
//   address, path, request           ---->    joins its queue pair to the other
//   joins its queue pair             <----    accept
//   a probe of one MTU               ---->
//                                    <----    the same
//   connected; the confirmation      ---->    connected
//
// The request, the acceptance and the confirmation each prove the job's secret.
//
// The last three cross the new connection, which owes RDMA CM nothing from then on. A try that
// fails is dropped whole, because the kernel takes a second request from one queue pair for a stale
// one. When both ends ask at once, the lower name keeps asking and the other answers instead.
#pragma once

#include "transport/verbs/connect/cm_calls.hpp"

namespace railmpi::transport::verbs {

class CmConnector;

// Stands in for the engine as the connection's receiver. Whatever ends the handshake destroys it.
class CmHandshake final : Receiver, NonCopyable {
 public:
  // What the engine asked for.
  struct Wish {
    fabric::RdmaRail rail;
    QpPath qp_path;
    std::uint16_t cm_port = 0;
    Duration patience{};
  };

  CmHandshake(CmConnector& connector, Port& port, PeerName peer, const QpPath& qp_path);
  ~CmHandshake() = default;

  PeerName peer() const { return peer_; }
  const Port& port() const { return port_; }
  const QpPath& qp_path() const { return qp_path_; }
  const std::optional<Wish>& wish() const { return wish_; }

  // Asks, unless it is answering already.
  void want(Wish wish);
  // The connector has room for it to try.
  void admit();
  void answer(fabric::OwnedCmId request, const QpPath& qp_path, const CmCall& call);
  void give_up(std::string_view reason);

 private:
  enum class Step {
    kIdle,
    kInLine,
    kAdmitted,
    kAwaitAddress,
    kAwaitPath,
    kAwaitAnswer,
    kAwaitEcho,
    kConfirm,
    kAwaitProbe,
    kAwaitConfirmation,
  };

  void on_frame(Connection& from, ByteView frame) override;
  void on_read_done(std::uint64_t /*token*/) override {}
  void on_broken(Connection& connection, std::string_view reason) override;

  bool outranks_request() const;
  void on_timer();
  void start_try();
  void on_event(const fabric::CmEvent& event);
  void advance(const fabric::CmEvent& event);
  void on_accepted(ByteView private_data);
  void on_rejected(const fabric::CmEvent& event);
  void start_polling();
  void poll();
  void post_owed();
  void succeed();
  void try_again(std::string_view reason);
  void drop_try();
  Duration jittered(Duration time);

  CmConnector& connector_;
  Port& port_;
  PeerName peer_;
  QpPath qp_path_;
  std::optional<Wish> wish_;
  int tries_ = 0;
  std::optional<Instant> deadline_;

  // Of the try under way.
  Step step_ = Step::kIdle;
  std::optional<fabric::CmId> id_;
  RcConnection* connection_ = nullptr;
  CmCall call_;
  Proof confirmation_;
  // The send queue has had no room yet for this step's frame.
  bool owes_frame_ = false;
  Duration poll_delay_{};
  Timer timer_;
  Timer poll_timer_;
};

}  // namespace railmpi::transport::verbs
