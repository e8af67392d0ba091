// The rails to one peer: their order of preference, and what has happened on each. The classes that
// a RailSet is made of share it.
#pragma once

#include <map>
#include <set>

#include "engine/rails/channel.hpp"
#include "engine/rails/routes.hpp"
#include "transport/open_providers.hpp"

namespace railmpi::engine {

// Longer than a launcher takes to end a job after a rank's death. That breaks links too, and the
// launcher has more to say about it.
inline constexpr Duration kLauncherGrace = std::chrono::seconds(3);

// Longer than a roll call of the job takes. The launcher's own network may be out too.
inline constexpr Duration kLauncherPatience = std::chrono::seconds(15);

// What the launcher says of whether a peer is stopped, or deep in a call.
enum class Stall : std::uint8_t { kUnanswered, kUnknown, kNo, kYes };
using StallReply = std::shared_ptr<const Stall>;

// What the rail sets of a rank share.
struct RailCommons {
  // How long a message may wait for a path.
  Duration patience() const { return std::max<Duration>(settings.outage_timeout, kLauncherGrace); }

  EventLoop& loop;
  bootstrap::Bootstrap& bootstrap;
  const Settings& settings;
  const transport::OpenProviders& providers;
  std::string host_name;
  bootstrap::RailNewsFilter news{};
  // In MPI_Init nothing is lost by failing, so each rail gets one try.
  bool starting = true;
  // This host's addresses from which TCP did not reach the last host that another reached.
  std::set<Address> doubted_sources{};
  // Of Suspicion.
  std::optional<Instant> last_mistake{};
};

struct RailRecord {
  enum class News : std::uint8_t { kNone, kLossUntold, kLossTold };

  bool trying = false;
  bool worked = false;
  // By the peer's host, at the latest try.
  bool refused = false;
  News news = News::kNone;
  // The peer has yet to be told that the loss was warned of.
  bool owes_peer_word = false;
  // Since it was last steady.
  int failures = 0;
  // Losses in a row that each came soon after its return.
  int flaps = 0;
  Instant tried_at;
  Instant retry_at;
  Instant lost_at;
  Instant tell_from;
  // Its link may have been closed on a suspicion, which a return before this proves wrong.
  Instant in_doubt_until;
  std::string problem;
  Tally* lost_tally = nullptr;
  std::uint64_t lost_epoch = 0;
};

// A rail is named by its index in the route.
class RailTable : NonCopyable {
 public:
  RailTable(RailCommons& shared, Channel& peers_channel, PeerName peer)
      : commons(shared), channel(peers_channel), name(peer) {}

  // Until this there are no rails.
  void set_route(std::shared_ptr<Route> planned);

  std::size_t size() const { return route ? route->candidates.size() : 0; }
  Candidate& operator[](std::size_t rail) const { return route->candidates[rail]; }
  // With the flow label of its lane.
  transport::Rail rail_at(std::size_t rail) const;
  // Null if it is not open here; and empty if it is not open there.
  transport::RailProvider* provider_of(std::size_t rail) const;
  ByteView address_on(std::size_t rail) const;
  bool usable(std::size_t rail) const {
    return provider_of(rail) != nullptr && !address_on(rail).empty();
  }
  bool is_rdma(std::size_t rail) const { return (*this)[rail].tier < Tier::kFallback; }
  bool has_link(std::size_t rail) const;

  Tier tier_of(const Link& link) const;
  // The rail that is preferred after this many others, and the reverse.
  std::size_t at_preference(std::size_t preference) const;
  std::size_t preference_of(const Link& link) const;
  // Whether another link is of a better tier, or a better spare. Both ends see that alike.
  bool is_surplus(const Link& link) const;

  // How many rails a message is divided among.
  std::size_t stripe_width() const;

  StallReply ask_if_stalled() const;
  // After a failure: puts the next try off.
  void back_off(RailRecord& record) const;
  void review_at(Instant when) { next_review = std::min(next_review, when); }

  RailCommons& commons;
  Channel& channel;
  const PeerName name;
  std::shared_ptr<Route> route;
  transport::RankAddress address;
  // Only for those that have been tried or connected.
  std::map<std::size_t, RailRecord> records;
  bool has_worked = false;
  bool has_had_rdma = false;
  // Since the last link came about.
  bool peer_was_stalled = false;

  // Of the review that is running.
  Instant now;
  Instant next_review;

 private:
  // The active rails, in the order of preference.
  std::vector<std::size_t> active_;
};

}  // namespace railmpi::engine
