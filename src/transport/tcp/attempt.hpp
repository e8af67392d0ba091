// One outgoing call, from the connect until it is accepted.
#pragma once

#include <optional>
#include <string>

#include "base/handles.hpp"
#include "transport/tcp/open.hpp"
#include "transport/tcp/wire.hpp"

namespace railmpi::transport::tcp {

class Attempt : NonCopyable {
 public:
  // Told once, from the event loop, and may destroy the Attempt.
  class Owner {
   public:
    virtual void on_answered(PeerName peer, Fd socket, std::string interface,
                             std::uint64_t withdrawn) = 0;
    virtual void on_failed(PeerName peer, std::string reason) = 0;

   protected:
    ~Owner() = default;
  };

  Attempt(const RailContext& context, Owner& owner, const Patience& patience, const Hello& hello,
          fabric::TcpRail rail, ByteView peer_address);

  std::uint64_t number() const { return hello_.attempt; }
  const fabric::TcpRail& rail() const { return rail_; }
  // Whether the peer may have had the whole proof of it.
  bool awaits_answer() const { return step_ == Step::kAwaitingAnswer; }
  Reach reach() const;
  void hurry();

 private:
  enum class Step { kConnecting, kAwaitingChallenge, kAwaitingAnswer, kPausing, kFailing };

  void dial();
  void on_connected();
  void on_readable();
  void on_answer();
  void on_timer();
  void give_up_unheard(Duration waited);
  void dial_again(std::string_view reason);
  void give_up(std::string_view reason, Reach reach = Reach::kNothing);
  void enter(Step step, Duration limit);

  EventLoop& loop_;
  Secret secret_;
  Owner& owner_;
  Patience patience_;
  Hello hello_;
  fabric::TcpRail rail_;
  std::uint16_t port_ = 0;

  Step step_ = Step::kConnecting;
  int dials_ = 0;
  Instant dialled_at_;
  Fd socket_;
  std::optional<Watch> watch_;
  Timer timer_;
  Answer answer_;
  std::size_t received_ = 0;
  std::string failure_;
  Reach final_reach_ = Reach::kNothing;
};

}  // namespace railmpi::transport::tcp
