#include "launcher/hosts/layout.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "bootstrap/table.hpp"

namespace railmpi::launcher {
namespace {

// Every host that the command line names, once.
class HostRegistry {
 public:
  explicit HostRegistry(const ThisHost& this_host) : this_host_(this_host) {
    for (const Host& node : this_host.allocation.slurm_nodes)
      slurm_nodes_.emplace(node.name, &node);
  }

  int add(const Host& host) {
    const bool local = is_local(host);
    const auto [entry, is_new] = ids_.try_emplace(local ? "" : host.name, hosts_.size());
    if (is_new) {
      hosts_.push_back({host.name, host.user, 0, host.spelling, slurm_node_of(host)});
      ranks_.push_back(0);
    }
    Host& known = hosts_[entry->second];
    if (known.port == 0) known.port = host.port;
    if (known.interface_host.empty()) known.interface_host = host.interface_host;
    if (local) local_ = entry->second;
    std::string& user = known.user;
    if (user.empty()) user = host.user;
    if (!host.user.empty() && host.user != user) {
      fail("host {} is named with two users, {} and {}", host.name, user, host.user);
    }
    return entry->second;
  }

  void add_slots(int host, int count) {
    hosts_[host].slots = std::min(hosts_[host].slots + count, kMostRanks);
  }

  void limit(int host, int most) {
    hosts_[host].most_slots = std::min(hosts_[host].most_slots, most);
  }
  bool is_full(int host) const { return ranks_[host] >= hosts_[host].most_slots; }
  void add_rank(int host) { ++ranks_[host]; }
  const std::vector<int>& ranks() const { return ranks_; }

  const std::vector<Host>& hosts() const { return hosts_; }
  std::optional<int> local() const { return local_; }

  bool is_local(const Host& host) const {
    return (is_this_host(to_lower(host.name), this_host_.name) ||
            host.name == this_host_.allocation.own_node) &&
           (host.user.empty() || host.user == this_host_.user());
  }

 private:
  std::optional<SlurmNode> slurm_node_of(const Host& host) const {
    const auto node = slurm_nodes_.find(host.name);
    if (node == slurm_nodes_.end() || !host.user.empty()) return {};
    return node->second->slurm;
  }

  const ThisHost& this_host_;
  std::map<std::string, const Host*> slurm_nodes_;
  std::map<std::string, int> ids_;
  std::vector<Host> hosts_;
  std::vector<int> ranks_;
  std::optional<int> local_;
};

std::int64_t count_of(PerPart each, const ThisHost& this_host) {
  const bool needs_parts = each.count != 0 && each.part != Part::kHost;
  return std::int64_t{each.count} * (needs_parts ? this_host.count_parts(each.part) : 1);
}

// One list of hosts, as the slots that ranks take one after another.
class Slots {
 public:
  Slots(std::span<const Host> hosts, const Placement& placement, const HostRules& rules,
        const ThisHost& this_host, HostRegistry& registry)
      : registry_(registry), may_oversubscribe_(rules.may_oversubscribe) {
    const std::int64_t fixed = count_of(placement.slots, this_host);
    const std::int64_t turn = count_of(placement.turn, this_host);
    std::map<std::string_view, int> mentions;
    for (const Host& host : hosts) ++mentions[host.name];
    std::optional<std::int64_t> default_slots;
    const auto slots_of = [&](const Host& host) -> std::int64_t {
      if (host.slots != 0 || mentions[host.name] > 1) return std::max(host.slots, 1);
      if (!default_slots) default_slots = count_of(rules.default_slots, this_host);
      return *default_slots;
    };

    std::vector<Entry> entries;
    std::map<int, std::size_t> positions;
    std::map<int, int> limits;
    std::int64_t total = 0;
    for (const Host& host : hosts) {
      if (rules.avoids_this_host && registry.is_local(host)) continue;
      const int id = registry.add(host);
      const auto [position, is_new] = positions.try_emplace(id, entries.size());
      if (is_new || (rules.keeps_order && turn == 0)) {
        position->second = entries.size();
        entries.push_back({id, 0});
      }
      const std::int64_t added = fixed == 0 ? slots_of(host) : (is_new ? fixed : 0);
      total += added;
      if (total > kMostRanks) fail("the hosts have more than {} slots", kMostRanks);
      entries[position->second].slots += static_cast<int>(added);
      limits[id] = std::min(limits[id] + host.most_slots, kMostRanks);
    }
    if (entries.empty()) fail("the ranks must keep off this host, and no other is named");
    for (const Entry& entry : entries) registry.add_slots(entry.host, entry.slots);
    for (const auto& [host, most] : limits) registry.limit(host, most);
    if (rules.sorting != HostRules::Sorting::kNone) {
      const int sign = rules.sorting == HostRules::Sorting::kFewestSlotsFirst ? 1 : -1;
      std::ranges::stable_sort(entries, {}, [=](const Entry& entry) { return sign * entry.slots; });
    }
    deal(std::move(entries), turn == 0 ? kMostRanks : static_cast<int>(turn));
    total_ = static_cast<int>(total);
  }

  int total() const { return total_; }

  // Those that earlier programs have filled come last.
  void put_free_slots_first() {
    std::vector<int> ranks = registry_.ranks();
    std::vector<int> filled;
    std::vector<int> free;
    for (const int host : order_) (ranks[host]-- > 0 ? filled : free).push_back(host);
    order_ = std::move(free);
    order_.insert(order_.end(), filled.begin(), filled.end());
  }

  int next_host() {
    for (;;) {
      if (used_ == order_.size()) start_again();
      const int host = order_[used_++];
      if (registry_.is_full(host)) continue;
      registry_.add_rank(host);
      return host;
    }
  }

 private:
  struct Entry {
    int host;
    int slots;
  };

  void deal(std::vector<Entry> entries, int most_at_once) {
    while (!entries.empty()) {
      for (Entry& entry : entries) {
        const int count = std::min(entry.slots, most_at_once);
        order_.insert(order_.end(), count, entry.host);
        entry.slots -= count;
      }
      std::erase_if(entries, [](const Entry& entry) { return entry.slots == 0; });
    }
  }

  void start_again() {
    if (!may_oversubscribe_) {
      fail("the job has more ranks than the {} slots of its hosts, and may not oversubscribe",
           total_);
    }
    std::erase_if(order_, [this](int host) { return registry_.is_full(host); });
    if (order_.empty()) fail("the job has more ranks than the max_slots of its hosts allow");
    used_ = 0;
  }

  HostRegistry& registry_;
  bool may_oversubscribe_;
  int total_ = 0;
  // The host of each slot.
  std::vector<int> order_;
  std::size_t used_ = 0;
};

// "+n0" and the like count among the hosts that are registered already.
void place_by_rank_file(Layout& layout, std::span<const Segment> segments, const RankFile& file,
                        HostRegistry& registry) {
  const std::size_t listed = registry.hosts().size();
  std::int64_t total = 0;
  for (const Segment& segment : segments) {
    const auto all = static_cast<int>(file.hosts.size());
    total += layout.ranks_of_segment.emplace_back(
        segment.ranks.value_or(segments.size() == 1 ? all : 1));
  }
  if (total > std::ssize(file.hosts)) {
    fail("the job has {} ranks, but the rank file has no line for rank {}", total,
         file.hosts.size());
  }
  for (const Host& host : std::span(file.hosts).first(static_cast<std::size_t>(total))) {
    if (host.name.empty() && std::cmp_greater_equal(host.slots, listed)) {
      fail("the rank file names +n{}, but the job has {} host(s)", host.slots, listed);
    }
    const int id = host.name.empty() ? host.slots : registry.add(host);
    if (std::cmp_greater_equal(id, listed)) registry.add_slots(id, 1);
    layout.host_of_rank.push_back(id);
  }
}

// Changes which ranks a host has, but not how many.
void renumber(std::span<int> host_of_rank, Numbering numbering) {
  if (numbering == Numbering::kAsDealt) return;
  std::map<int, int> ranks_so_far;
  std::vector<std::pair<int, int>> turns_and_hosts;
  for (const int host : host_of_rank) {
    turns_and_hosts.emplace_back(numbering == Numbering::kInTurns ? ranks_so_far[host]++ : 0, host);
  }
  std::ranges::sort(turns_and_hosts);
  std::ranges::transform(turns_and_hosts, host_of_rank.begin(), &std::pair<int, int>::second);
}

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

std::vector<std::string> interface_hosts_of(const Layout& layout) {
  std::vector<std::string> names;
  for (const Host& host : layout.hosts) names.push_back(host.interface_host);
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

Layout lay_out(std::span<const Segment> segments, const HostRules& rules,
               const ThisHost& this_host) {
  const Segment& first = segments.front();
  std::vector<Host> hosts = first.hosts.empty() ? this_host.allocation.hosts : first.hosts;
  if (hosts.empty()) {
    const bool fills_this_host =
        !rules.may_oversubscribe || (segments.size() == 1 && !first.ranks && !rules.rank_file);
    hosts = {{this_host.name, "", fills_this_host ? this_host.count_slots() : 1}};
  }

  HostRegistry registry(this_host);
  Slots shared(hosts, first.placement, rules, this_host, registry);
  Layout layout;
  std::int64_t slot_count = shared.total();
  if (rules.rank_file) {
    place_by_rank_file(layout, segments, *rules.rank_file, registry);
  } else {
    for (const Segment& segment : segments) {
      std::optional<Slots> own;
      const bool has_placement = segment.placement != Placement{};
      if (&segment != &first && (!segment.hosts.empty() || has_placement)) {
        own.emplace(segment.hosts.empty() ? hosts : segment.hosts,
                    has_placement ? segment.placement : first.placement, rules, this_host,
                    registry);
        slot_count += own->total();
        if (segment.hosts.empty() || segment.shares_hosts) own->put_free_slots_first();
      }
      Slots& slots = own ? *own : shared;
      const bool one_per_slot = segments.size() == 1 || !segment.hosts.empty();
      const int ranks = segment.ranks.value_or(one_per_slot ? slots.total() : 1);
      if (std::ssize(layout.host_of_rank) + ranks > kMostRanks) {
        fail("a job has at most {} ranks", kMostRanks);
      }
      layout.ranks_of_segment.push_back(ranks);
      for (int i = 0; i < ranks; ++i) layout.host_of_rank.push_back(slots.next_host());
      renumber(std::span(layout.host_of_rank).last(static_cast<std::size_t>(ranks)),
               (has_placement ? segment : first).placement.numbering);
    }
  }
  layout.universe_size = rules.universe_size.value_or(static_cast<int>(
      std::clamp<std::int64_t>(slot_count, std::ssize(layout.host_of_rank), kMostRanks)));
  keep_used_hosts(layout, registry);
  layout.pool = registry.hosts();
  layout.local_in_pool = registry.local();
  return layout;
}

}  // namespace railmpi::launcher
