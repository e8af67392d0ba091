// Shares a rank's reliable queue pairs out among its peers. Each takes memory of the adapter, which
// has too few for all pairs of a large job, so the other peers are reached by datagrams.
#pragma once

#include "config/settings.hpp"
#include "transport/verbs/port.hpp"

namespace railmpi::transport::verbs {

class Connector;

class Quota final : public DatagramPath::Owner, NonCopyable {
 public:
  using Ports = std::vector<std::unique_ptr<Port>>;

  Quota(RailProvider& network, const RailContext& context, const Settings& settings,
        const Ports& ports, Connector& connector);

  // Without a limit, no connection is made of datagrams unless the peer asks for that.
  bool applies() const { return context_.network_peers && has_datagrams_; }
  bool has_room() const;
  // For the engine's first connection on a rail.
  Service first_service() const;
  // Whether a peer may have a queue pair now. If there is no room, some may be made for later.
  bool admits_reliable();
  // Whether it may be given up for a peer that asks.
  bool is_idle(RcConnection& connection) const;
  // Notes which connections have been used, and closes those of peers that have left. Called about
  // twice a second.
  void review();

  // How often a connection has been replaced by one of the other kind.
  std::uint64_t promotions = 0;
  std::uint64_t evictions = 0;

 private:
  template <typename Visit>
  void for_each_reliable(Visit&& visit) const;
  std::size_t limit() const;
  bool is_small_job() const;
  bool is_ahead_of_pace(int lead) const;
  bool keeps_pace(int lead);
  void on_busy(UdConnection& connection) override;
  void on_unanswered(UdConnection& connection) override;
  void promote_applicants();
  void promote(Port& port, UdConnection& connection);
  void evict_one();

  RailProvider& network_;
  const RailContext& context_;
  bool has_datagrams_;
  std::optional<int> chosen_limit_;
  const Ports& ports_;
  Connector& connector_;
  // The UD connections that have just become busy.
  std::vector<Token> applicants_;
  Timer promotion_timer_;
  Instant paced_until_;
};

}  // namespace railmpi::transport::verbs
