// Takes incoming calls, and passes on only those that prove to be from this job for this rank.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "transport/tcp/open.hpp"
#include "transport/tcp/socket.hpp"
#include "transport/tcp/wire.hpp"

namespace railmpi::transport::tcp {

// A caller that has proved its Hello, and waits to be accepted.
struct Caller {
  Fd socket;
  Hello hello;
};

class Acceptor : NonCopyable {
 public:
  // Past this many callers that have not finished their Hello, the oldest is dropped.
  static constexpr std::size_t kMaxStrangers = 64;

  Acceptor(const RailContext& context, bool loopback_only, const Patience& patience,
           std::function<void(Caller)> on_caller);

  ListenAddress address() const { return listening_.endpoint_address; }
  // Gives it a new address. The old one still serves those who have it.
  void listen_beyond_loopback();

 private:
  struct Stranger {
    Fd socket;
    Instant deadline;
    Hello hello;
    std::size_t received = 0;
    std::optional<Watch> watch;
  };
  using Strangers = std::list<Stranger>;

  // A caller whose Hello may yet be a replay. No crowd of strangers displaces it.
  struct Challenged {
    Caller caller;
    Proof expected;
    Proof response;
    std::size_t received = 0;
    std::optional<Watch> watch;
    std::optional<Timer> deadline;
  };

  void watch_listeners();
  void accept_some(const Fd& listener);
  bool make_room(const Fd& listener);
  void listen_to(Strangers::iterator stranger);
  std::optional<Verdict> judge(const Stranger& stranger) const;
  void drop_overdue();
  void challenge(Caller caller);
  void take_response(std::list<Challenged>::iterator entry);

  EventLoop& loop_;
  PeerName self_;
  Secret secret_;
  const PairSecrets* pair_secrets_;
  bool loopback_only_;
  Patience patience_;
  std::function<void(Caller)> on_caller_;

  ListeningSockets listening_;
  std::list<Watch> watches_;
  // Given up for a moment, to tell a caller that there is no descriptor for it.
  Fd reserve_;
  Timer pause_;
  Strangers strangers_;  // oldest first
  Timer overdue_;
  std::list<Challenged> challenged_;
};

}  // namespace railmpi::transport::tcp
