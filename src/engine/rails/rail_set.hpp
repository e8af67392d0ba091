// Decides which rails to one peer are connected, and which links carry its traffic.
//
// Each event changes some state and then calls review(), which works out afresh what to do.
#pragma once

#include <map>
#include <set>

#include "engine/peers/peer.hpp"
#include "engine/rails/open_providers.hpp"

namespace railmpi::engine {

class RailSet : NonCopyable {
 public:
  // What the rail sets of a rank share.
  struct Shared {
    EventLoop& loop;
    bootstrap::Bootstrap& bootstrap;
    const Settings& settings;
    Networks& networks;
    std::string host_name;
    bootstrap::RailNewsFilter news{};
    // In MPI_Init nothing is lost by failing, so each rail gets one try.
    bool starting = true;
    // This host's addresses from which TCP did not reach the last host that another reached.
    std::set<Address> doubted_sources{};
  };

  RailSet(Shared& shared, Peer& peer, PeerName name);

  // rail_set.cpp

  // Until this, links that the peer makes are used, but none is made.
  void begin(std::shared_ptr<Route> route, RankAddress address);
  void on_connected(transport::Network& network, Link& link);
  void on_address(ByteView rdma_address);
  // For good: the job is over, or the peer has left it.
  void stop();
  void review();
  void review_soon() { timer_.start({}); }

  // rail_search.cpp
  void on_connect_failed(const transport::Rail& rail, std::string_view reason);

  // rail_loss.cpp
  void on_lost(Link& link, std::string_view reason);

 private:
  // Longer than a launcher takes to end a job after a rank's death. That breaks links too, and the
  // launcher has more to say about it.
  static constexpr Duration kGrace = std::chrono::seconds(3);

  // What has happened on one candidate.
  struct Record {
    enum class News : std::uint8_t { kNone, kLossUntold, kLossTold };

    bool trying = false;
    bool worked = false;
    // By the peer's host, at the latest try.
    bool refused = false;
    News news = News::kNone;
    // Since it was last steady.
    int failures = 0;
    // Losses in a row that each came soon after its return.
    int flaps = 0;
    Instant tried_at;
    Instant retry_at;
    Instant lost_at;
    Instant tell_from;
    std::string problem;
    Tally* lost_tally = nullptr;
  };

  // Lesser links are closed after a while, if the primary link echoes a mark later than `serial`.
  struct Surplus {
    std::uint64_t primary = 0;
    std::uint32_t serial = 0;
    Instant until;
  };

  // How long something has waited for a path, since the peer last had an excuse.
  struct TimeOut {
    Duration waited{};
    // The launcher is asked half-way and at the end whether the peer is only stalled.
    int answers = 0;
    std::shared_ptr<std::optional<bootstrap::Reply>> reply;
    Duration asked_at{};
    bool host_took_a_call = false;
  };

  // rail_set.cpp
  const Candidate& candidate(std::size_t rail) const { return route_->candidates[rail]; }
  std::size_t candidate_count() const { return route_ ? route_->candidates.size() : 0; }
  transport::Rail rail_at(std::size_t rail) const;
  bool usable(std::size_t rail) const;
  bool is_rdma(std::size_t rail) const { return candidate(rail).tier < Tier::kFallback; }
  bool has_link(std::size_t rail) const;
  Tier tier_of(const Link& link) const;
  std::size_t in_turn(std::size_t turn) const;
  std::size_t turn_of(const Link& link) const;
  void choose_first_rail();
  void place(Link& link);
  void choose_links();
  void tell_address();
  void wake_at(Instant when) { next_review_ = std::min(next_review_, when); }

  // rail_search.cpp
  void search();
  bool search_rdma();
  void search_fallbacks();
  void watch_fallback(std::size_t rail, std::optional<std::size_t> next);
  const Address& source_of(std::size_t fallback) const;
  void learn_from_first_link(const Link& link);
  void probe_rails();
  void probe_one_spare();
  void try_when_due(std::size_t rail);
  void back_off(Record& record);

  // rail_return.cpp
  static void begin_probation(Link& link, const Record& record);
  void watch_probation(Link& link);
  void close_surplus();
  bool is_surplus(const Link& link) const;

  // rail_loss.cpp
  void tell_losses();
  void tell_loss(std::size_t rail);
  void tell(std::size_t rail, bool lost, const std::string& line);
  void warn_if_rdma_unused();
  fabric::Problem problem_on(std::size_t rail) const;
  std::string describe(std::size_t rail) const;
  std::string why_no_rdma() const;

  // rail_outage.cpp
  Duration patience() const;
  void endure_outage();
  bool has_traffic() const;
  bool needs_path() const;
  void ask_if_stalled();
  void weigh_answer();
  bool has_untried_rails() const;
  [[noreturn]] void give_up() const;
  std::string what_was_tried() const;

  Shared& shared_;
  Peer& peer_;
  Channel& channel_;
  PeerName name_;
  std::shared_ptr<Route> route_;
  RankAddress address_;
  std::uint32_t told_address_version_ = 0;

  // The active rails are preferred in turn from this one on.
  std::size_t first_rail_ = 0;
  std::size_t active_rails_ = 0;
  // Only for those that have been tried or connected.
  std::map<std::size_t, Record> records_;
  bool has_worked_ = false;
  bool has_had_rdma_ = false;
  bool has_warned_ = false;
  bool stopped_ = false;
  // Since the last link came about.
  bool peer_was_stalled_ = false;
  std::optional<Surplus> surplus_;

  // How long there has been no primary, since the peer last answered.
  Duration outage_{};
  std::optional<Instant> outage_counted_until_;
  std::optional<TimeOut> time_out_;

  // Of the review that is running.
  Instant now_;
  Instant next_review_;
  Timer timer_;
};

}  // namespace railmpi::engine
