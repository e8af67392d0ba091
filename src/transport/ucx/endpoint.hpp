#pragma once

#include <unordered_map>

#include "base/list.hpp"
#include "transport/regions.hpp"
#include "transport/ucx/wire.hpp"

namespace railmpi::transport::ucx {

class Endpoint;

// What the endpoints of one rank have in common.
struct Shared {
  explicit Shared(Setup given) : setup(std::move(given)) {}

  Setup setup;
  Worker worker;
  Bytes address = worker.address();
  Regions regions;
  // By the tokens that their peers send.
  std::unordered_map<Tag, Endpoint*> by_token;
  // Those with sends or reads under way.
  List<Endpoint> busy;
};

// A read asks the peer to send the data. UCX then moves them as it sees fit, by RDMA where it can.
class Endpoint final : public transport::Endpoint, public ListNode<> {
 public:
  Endpoint(Shared& shared, PeerName peer) : shared_(shared), peer_(peer) {}
  ~Endpoint() override;

  // The handshake waits for the first frame.
  void set_address(ByteView address) { address_ = bootstrap::copy_of(address); }
  // Its proof has been checked.
  void on_hello(const Hello& hello, ByteView address);
  // It came with the peer's token.
  void on_message(Kind kind, ByteView message);
  // No later message may be delivered.
  void on_lost_message(ucs_status_t status);
  // Says whether any has ended.
  bool finish_transfers();
  // If the connection has failed, closes it and tells the engine.
  void report_fault();

  std::byte* reserve(std::size_t size) override;
  void commit(std::size_t size) override;
  std::unique_ptr<Region> expose(MutableBytes memory, Access access) override;
  void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) override;
  void close() override;
  PathLabel label() const override { return label_; }

 private:
  enum class State : std::uint8_t { kIdle, kGreeting, kConnected, kClosed };

  bool works() const { return state_ != State::kClosed && fault_ == UCS_OK; }
  void note(ucs_status_t status);
  void open(ByteView address);
  void greet();
  void establish();
  void serve(const ReadRequest& request);
  void send_copy(Tag tag, ByteView message);
  // Starts the last of `sends_`.
  void start_send(Tag tag, ByteView message);

  Shared& shared_;
  PeerName peer_;
  Bytes address_;
  State state_ = State::kIdle;
  ucs_status_t fault_ = UCS_OK;
  ucp_ep_h endpoint_ = nullptr;
  PathLabel label_;
  Nonce nonce_ = Nonce::fresh();
  std::optional<Nonce> peer_nonce_;
  Tag token_ = 0;
  Tag peer_token_ = 0;
  Transfers sends_;
  Transfers reads_;
};

}  // namespace railmpi::transport::ucx
