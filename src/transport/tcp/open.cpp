// Turns calls, made and taken, into connections.
//
// When two ranks call each other at once, the call of the lower name prevails, so that they share
// one connection and TCP's acknowledgements ride on their data. The higher rank withdraws its call
// as it answers. The lower keeps that call on hold until its own has ended, in case its own fails.
#include "transport/tcp/open.hpp"
#include "base/system/ip_socket.hpp"

#include <cstring>
#include <map>

#include "base/assert.hpp"
#include "base/debug_log.hpp"
#include "base/text.hpp"
#include "transport/tcp/acceptor.hpp"
#include "transport/tcp/attempt.hpp"
#include "transport/tcp/poller.hpp"
#include "transport/tcp/socket.hpp"

namespace railmpi::transport::tcp {
namespace {

// Each rank numbers its own calls.
std::uint64_t epoch_of(PeerName caller, PeerName called, std::uint64_t attempt) {
  return 2 * attempt + (caller < called ? 1 : 0);
}

class TcpProvider final : public RailProvider, Attempt::Owner {
 public:
  TcpProvider(const RailContext& context, bool loopback_only, const Patience& patience)
      : context_(context),
        patience_(patience),
        poller_(context.loop, context.tunables->tcp_push_limit),
        acceptor_(context, loopback_only, patience,
                  [this](Caller caller) { on_caller(std::move(caller)); }) {}

  Bytes address() const override { return ByteWriter().put(acceptor_.address()).take(); }
  void connect(PeerName peer, ByteView peer_address, const Rail& rail) override;
  Reach reach_of(PeerName peer) const override;
  void hurry(PeerName peer) override;
  void admit_other_hosts() override { acceptor_.listen_beyond_loopback(); }
  bool poll() override { return poller_.poll(); }
  Duration arm() override { return poller_.arm(); }
  void check_health() override { poller_.check_health(); }

 private:
  void on_answered(PeerName peer, Fd socket, std::string interface,
                   std::uint64_t withdrawn) override;
  void on_failed(PeerName peer, std::string reason) override;
  void on_caller(Caller caller);
  bool answer(Caller caller, std::uint64_t withdrawn);
  void establish(PeerName peer, Fd socket, std::string interface, std::uint64_t epoch);

  RailContext context_;
  Patience patience_;
  Poller poller_;
  Acceptor acceptor_;

  std::map<PeerName, Attempt> attempts_;
  std::uint64_t last_attempt_ = 0;
  Reach reach_of_last_failure_ = Reach::kNothing;
  std::map<PeerName, Caller> on_hold_;
  // Calls that peers have withdrawn, and that may yet arrive.
  std::map<PeerName, std::uint64_t> withdrawn_;
};

void TcpProvider::connect(PeerName peer, ByteView peer_address, const Rail& rail) {
  RAILMPI_ASSERT(!attempts_.contains(peer));
  const Hello hello{.from = context_.self, .to = peer, .attempt = ++last_attempt_};
  Attempt::Owner& owner = *this;
  attempts_.try_emplace(peer, context_, owner, patience_, hello, std::get<fabric::TcpRail>(rail),
                        peer_address);
}

Reach TcpProvider::reach_of(PeerName peer) const {
  const auto attempt = attempts_.find(peer);
  return attempt == attempts_.end() ? reach_of_last_failure_ : attempt->second.reach();
}

void TcpProvider::hurry(PeerName peer) {
  const auto attempt = attempts_.find(peer);
  if (attempt != attempts_.end()) attempt->second.hurry();
}

void TcpProvider::on_answered(PeerName peer, Fd socket, std::string interface,
                              std::uint64_t withdrawn) {
  const std::uint64_t epoch = epoch_of(context_.self, peer, attempts_.at(peer).number());
  attempts_.erase(peer);
  if (withdrawn != 0) withdrawn_[peer] = withdrawn;
  auto held = on_hold_.extract(peer);
  establish(peer, std::move(socket), std::move(interface), epoch);
  if (held) on_caller(std::move(held.mapped()));
}

void TcpProvider::on_failed(PeerName peer, std::string reason) {
  RAILMPI_LOG(kRails, "the TCP handshake with rank {} failed: {}", peer.rank, reason);
  const Rail rail = attempts_.at(peer).rail();
  reach_of_last_failure_ = attempts_.at(peer).reach();
  attempts_.erase(peer);
  auto held = on_hold_.extract(peer);
  if (held && answer(std::move(held.mapped()), 0)) return;
  context_.listener.on_connect_failed(*this, peer, rail, reason);
}

void TcpProvider::on_caller(Caller caller) {
  const PeerName peer = caller.hello.from;
  if (const auto found = withdrawn_.find(peer); found != withdrawn_.end()) {
    if (found->second == caller.hello.attempt) return;
  }
  const auto own = attempts_.find(peer);
  if (own == attempts_.end()) {
    answer(std::move(caller), 0);
  } else if (own->second.awaits_answer() && context_.self < peer) {
    on_hold_.insert_or_assign(peer, std::move(caller));
  } else {
    answer(std::move(caller), own->second.number());
  }
}

// False if the caller has hung up.
bool TcpProvider::answer(Caller caller, std::uint64_t withdrawn) {
  const Hello& hello = caller.hello;
  // A caller sends nothing more until it is answered.
  if (!is_quiet(caller.socket)) return false;
  const Answer acceptance =
      with_proof({.withdrawn = withdrawn}, hello, context_.secret_for(hello.from));
  if (!send_greeting(caller.socket, bytes_of(acceptance))) return false;
  attempts_.erase(hello.from);
  on_hold_.erase(hello.from);
  const std::string_view interface(hello.interface.data(),
                                   strnlen(hello.interface.data(), hello.interface.size()));
  establish(hello.from, std::move(caller.socket), printable(interface),
            epoch_of(hello.from, hello.to, hello.attempt));
  return true;
}

void TcpProvider::establish(PeerName peer, Fd socket, std::string interface, std::uint64_t epoch) {
  RAILMPI_ASSERT(epoch != 0 && !attempts_.contains(peer));
  RAILMPI_LOG(kRails, "connected to rank {} by TCP on {}", peer.rank, interface);
  tune_connection(socket);
  if (context_.tunables->tcp_keeps_bbr == 0) replace_bbr(socket);
  Stream& stream = poller_.add(std::move(socket), peer, std::move(interface), epoch);
  stream.deliver_to(context_.listener.on_connected(*this, peer, stream));
}

}  // namespace

std::unique_ptr<RailProvider> open(const RailContext& context, bool loopback_only,
                                   const Patience& patience) {
  return std::make_unique<TcpProvider>(context, loopback_only, patience);
}

extern const ProviderType kProviderType{
    .capabilities = {Capability::kRails, Capability::kRead},
    .open = [](const Setup& setup) -> std::unique_ptr<Provider> {
      const Tunables& tunables = setup.settings.tunables;
      const bool is_alone = setup.job.host_names.size() == 1 && !setup.job.may_meet_other_hosts;
      // With --tcp-interface, even the ranks of one host may have to meet at another address.
      return open(*setup.rails, is_alone && setup.settings.path.tcp_interfaces.empty(),
                  {.connect = tunables.tcp_connect_timeout, .answer = tunables.tcp_answer_timeout});
    }};

}  // namespace railmpi::transport::tcp
