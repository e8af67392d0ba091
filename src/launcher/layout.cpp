#include "launcher/layout.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "bootstrap/table.hpp"

namespace railmpi::launcher {
namespace {

// Every host that the command line names, once.
class HostRegistry {
 public:
  explicit HostRegistry(const ThisHost& this_host) : this_host_(this_host) {}

  int add(const Host& host) {
    const bool local = is_local(host);
    const auto [entry, is_new] = ids_.try_emplace(local ? "" : host.name, hosts_.size());
    if (is_new) hosts_.emplace_back(host).slots = 0;
    int& slots = hosts_[entry->second].slots;
    slots = std::min(slots + host.slots, kMostRanks);
    if (local) local_ = entry->second;
    std::string& user = hosts_[entry->second].user;
    if (user.empty()) user = host.user;
    if (!host.user.empty() && host.user != user) {
      fail("host {} is named with two users, {} and {}", host.name, user, host.user);
    }
    return entry->second;
  }

  const std::vector<Host>& hosts() const { return hosts_; }
  std::optional<int> local() const { return local_; }

 private:
  bool is_local(const Host& host) const {
    return is_this_host(to_lower(host.name), this_host_.name) &&
           (host.user.empty() || host.user == this_host_.user());
  }

  const ThisHost& this_host_;
  std::map<std::string, int> ids_;
  std::vector<Host> hosts_;
  std::optional<int> local_;
};

// One list of hosts, with the slots of repeats added up.
class Slots {
 public:
  Slots(std::span<const Host> hosts, HostRegistry& registry) {
    std::map<int, std::size_t> positions;
    for (const Host& host : hosts) {
      const int id = registry.add(host);
      const auto [position, is_new] = positions.try_emplace(id, entries_.size());
      if (is_new) entries_.push_back({id, 0});
      entries_[position->second].slots += host.slots;
      total_ += host.slots;
      if (total_ > kMostRanks) fail("the hosts have more than {} slots", kMostRanks);
    }
  }

  int total() const { return total_; }

  int next_host() {
    if (used_ == entries_[current_].slots) {
      current_ = (current_ + 1) % entries_.size();
      used_ = 0;
    }
    ++used_;
    return entries_[current_].host;
  }

 private:
  struct Entry {
    int host;
    int slots;
  };

  std::vector<Entry> entries_;
  int total_ = 0;
  std::size_t current_ = 0;
  int used_ = 0;
};

// Drops the hosts without a rank. Afterwards each host's slots are its ranks.
void keep_used_hosts(Layout& layout, const HostRegistry& registry) {
  std::vector<int> index_of(registry.hosts().size(), -1);
  for (int& host : layout.host_of_rank) {
    if (index_of[host] < 0) {
      index_of[host] = static_cast<int>(layout.hosts.size());
      layout.hosts.emplace_back(registry.hosts()[host]).slots = 0;
      if (host == registry.local()) layout.local_host = index_of[host];
    }
    host = index_of[host];
    if (++layout.hosts[host].slots > kMostRanksPerHost) {
      fail("a host runs at most {} ranks, and {} would get more", kMostRanksPerHost,
           printable(layout.hosts[host].name));
    }
  }
}

}  // namespace

bool is_this_host(std::string_view name, std::string_view own_name) {
  return name == "localhost" || name == "127.0.0.1" || name == "::1" || name == to_lower(own_name);
}

Bytes pack_roster(const Layout& layout) {
  std::vector<std::string> names(layout.hosts.size());
  std::transform(layout.hosts.begin(), layout.hosts.end(), names.begin(), std::mem_fn(&Host::name));
  return bootstrap::Roster::pack(layout.host_of_rank, names);
}

Layout lay_out(std::span<const Segment> segments, const ThisHost& this_host) {
  const Segment& first = segments.front();
  const bool fills_this_host = segments.size() == 1 && !first.ranks && first.hosts.empty();
  const std::vector<Host> here{{this_host.name, "", fills_this_host ? this_host.count_slots() : 1}};

  HostRegistry registry(this_host);
  Slots shared(first.hosts.empty() ? here : first.hosts, registry);
  Layout layout;
  std::int64_t slot_count = shared.total();
  for (const Segment& segment : segments) {
    std::optional<Slots> own;
    if (&segment != &first && !segment.hosts.empty()) {
      slot_count += own.emplace(segment.hosts, registry).total();
    }
    Slots& slots = own ? *own : shared;
    const bool one_per_slot = segments.size() == 1 || !segment.hosts.empty();
    const int ranks = segment.ranks.value_or(one_per_slot ? slots.total() : 1);
    if (std::ssize(layout.host_of_rank) + ranks > kMostRanks) {
      fail("a job has at most {} ranks", kMostRanks);
    }
    layout.ranks_of_segment.push_back(ranks);
    for (int i = 0; i < ranks; ++i) layout.host_of_rank.push_back(slots.next_host());
  }
  layout.universe_size = static_cast<int>(
      std::clamp<std::int64_t>(slot_count, std::ssize(layout.host_of_rank), kMostRanks));
  keep_used_hosts(layout, registry);
  layout.pool = registry.hosts();
  layout.local_in_pool = registry.local();
  return layout;
}

}  // namespace railmpi::launcher
