// The least that a provider can be: it only sends, by local datagram sockets, which keep the order
// and lose nothing.

#include <sys/socket.h>
#include <sys/un.h>

#include <map>

#include "base/crypto.hpp"
#include "base/system/file_passing.hpp"
#include "transport/provider.hpp"

namespace railmpi::transport::toy {
namespace {

constexpr std::size_t kLargestDatagram = 16 * kKiB;
constexpr Duration kRetryPeriod = std::chrono::milliseconds(1);

struct Header {
  static Header of(PeerName from, PeerName to, const Secret& secret) {
    return {from, Proof::of(secret, "toy", from, to)};
  }

  PeerName from;
  Proof proof;
};

class ToyEndpoint final : public Endpoint {
 public:
  ToyEndpoint(const Setup& setup, const Fd& socket, PeerName peer, ByteView address)
      : setup_(setup),
        socket_(socket),
        peer_(peer),
        address_size_(fill_address(address_, ByteReader(address).get<SocketName>())),
        retry_(setup.loop, [this] { retry(); }) {
    const Header header = Header::of(setup.job.self, peer, setup.job.secret);
    std::memcpy(datagram_.data(), &header, sizeof header);
  }

  std::byte* reserve(std::size_t /*size*/) override {
    return unsent_ == 0 ? datagram_.data() + sizeof(Header) : nullptr;
  }
  void commit(std::size_t size) override {
    unsent_ = sizeof(Header) + size;
    if (!flush()) retry_.start(kRetryPeriod);
  }
  PathLabel label() const override { return {"", "Unix socket"}; }

  // Says whether a datagram went out.
  bool flush() {
    const auto* to = reinterpret_cast<const sockaddr*>(&address_);
    if (unsent_ == 0 ||
        sendto(socket_.get(), datagram_.data(), unsent_, MSG_DONTWAIT, to, address_size_) < 0) {
      return false;
    }
    unsent_ = 0;
    retry_.stop();
    return true;
  }

 private:
  // A timer runs even while the program computes, and may report a failure.
  void retry() {
    if (flush()) return;
    errno == EAGAIN ? retry_.start(kRetryPeriod) : setup_.on_failed(peer_, errno_text(errno));
  }

  const Setup& setup_;
  const Fd& socket_;
  PeerName peer_;
  sockaddr_un address_{};
  socklen_t address_size_;
  Bytes datagram_ = Bytes(kLargestDatagram);
  std::size_t unsent_ = 0;
  Timer retry_;
};

class ToyProvider final : public Provider {
 public:
  explicit ToyProvider(Setup setup) : setup_(std::move(setup)) {}

  Bytes address() const override { return ByteWriter().put(socket_.name).take(); }

  bool start(const AddressOf& /*address_of*/) override {
    watch_.emplace(setup_.loop, socket_.fd.get(), Readiness::kReadable, Urgency::kData,
                   [this] { poll(); });
    return true;
  }

  Endpoint& endpoint_to(PeerName peer, ByteView address) override {
    return endpoints_.try_emplace(peer, setup_, socket_.fd, peer, address).first->second;
  }

  bool poll() override {
    bool happened = false;
    for (auto& [peer, endpoint] : endpoints_) happened |= endpoint.flush();
    const ssize_t size = recv(socket_.fd.get(), arrival_.data(), arrival_.size(), MSG_DONTWAIT);
    if (size < std::ssize(bytes_of(Header{}))) return happened;

    ByteReader datagram(ByteView(arrival_).first(size));
    const auto header = datagram.get<Header>();
    if (header.proof != Header::of(header.from, setup_.job.self, setup_.job.secret).proof)
      return true;
    if (!endpoints_.contains(header.from)) setup_.on_contact(header.from);
    setup_.sink->on_frame(header.from, datagram.rest());
    return true;
  }

  Duration arm() override { return kForever; }

 private:
  Setup setup_;
  NamedSocket socket_{SOCK_DGRAM};
  std::map<PeerName, ToyEndpoint> endpoints_;
  Bytes arrival_ = Bytes(kLargestDatagram);
  std::optional<Watch> watch_;
};

}  // namespace

extern const ProviderType kProviderType{
    .capabilities = {}, .open = [](const Setup& setup) -> std::unique_ptr<Provider> {
      return std::make_unique<ToyProvider>(setup);
    }};

}  // namespace railmpi::transport::toy
