#pragma once

#include <deque>
#include <map>
#include <utility>

#include "base/crypto.hpp"
#include "transport/tcp/regions.hpp"
#include "transport/ucx/worker.hpp"

namespace railmpi::transport::ucx {

// What begins every message.
struct Header {
  enum class Kind : std::uint32_t { kHello, kConfirm, kFrame, kRead };

  // Of a hello, over all of it. Later it is the connection's token, which both nonces went into.
  Proof proof;
  PeerName from;
  // UCP's active messages may overtake one another.
  std::uint32_t sequence = 0;
  Kind kind = Kind::kFrame;
};

// What follows the header of a hello, before the sender's address. Each end sends one, and another
// if that could not yet repeat the peer's nonce.
struct Greeting {
  Proof proof(const Secret& secret, PeerName from, PeerName to, ByteView address) const;

  Nonce nonce;
  Nonce echo;
};

class Endpoint;

// What the connections of one rank have in common.
struct Station {
  explicit Station(const Context& given) : context(given) {}

  Context context;
  Worker worker;
  Bytes address = worker.address();
  tcp::Regions regions;
  // A tagged message has no header, so its tag is one that no stranger can guess.
  std::uint64_t last_tag = random_number();
  // Those with reads under way.
  std::vector<Endpoint*> readers;
};

// Frames are active messages. A read asks the peer for a tagged message, which UCX moves as it sees
// fit.
class Endpoint final : public Connection {
 public:
  Endpoint(Station& station, PeerName peer) : station_(station), peer_(peer) {}
  ~Endpoint() override;

  bool is_open() const { return endpoint_ != nullptr; }
  // Throws if UCX has no way there.
  void open(ByteView address);
  // Has the peer open its own end.
  void greet();
  void on_greeting(const Greeting& greeting);
  // Whether a message that is not a hello comes from the peer.
  bool admits(const Header& header);
  // The peer has proved the secret over our nonce, and the engine has yet to be told.
  bool is_ready() const { return is_proved_ && receiver_ == nullptr; }
  void attach(Receiver& receiver);

  void receive(const Header& header, ByteView body);
  // Says whether any has finished.
  bool finish_reads();
  // Tells the receiver if the connection has failed, after which it must be destroyed.
  bool report_fault();
  std::string_view fault() const { return station_.worker.explain(fault_); }

  std::size_t max_frame_size() const override { return kRdmaFrameSize; }
  PathLabel label() const override { return label_; }
  // A pair of ranks connects once.
  std::uint64_t epoch() const override { return 1; }
  bool is_on(const Rail& /*rail*/) const override { return true; }
  bool post(ByteView frame) override;
  std::unique_ptr<Region> expose(MutableBytes memory, Access access) override;
  void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) override;
  void close() override { note(UCS_ERR_CANCELED); }

 private:
  struct Read {
    Worker::Request request;
    std::uint64_t token;
  };

  struct Early {
    Header::Kind kind;
    Bytes body;
  };

  void send(Header::Kind kind, ByteView body);
  void deliver(Header::Kind kind, ByteView body);
  void deliver_those_due();
  void enlist_as_reader();
  void serve_read(ByteView body);
  void note(ucs_status_t status);
  void shut();

  Station& station_;
  PeerName peer_;
  ucp_ep_h endpoint_ = nullptr;
  PathLabel label_;
  Nonce nonce_ = Nonce::fresh();
  std::optional<Nonce> peer_nonce_;
  Proof token_;
  Proof peer_token_;
  bool is_proved_ = false;
  Receiver* receiver_ = nullptr;
  ucs_status_t fault_ = UCS_OK;
  std::uint32_t sent_ = 0;
  std::uint32_t delivered_ = 0;
  std::map<std::uint32_t, Early> early_;
  std::deque<Read> reads_;
};

}  // namespace railmpi::transport::ucx
