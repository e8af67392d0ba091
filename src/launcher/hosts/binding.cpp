#include "launcher/hosts/binding.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "bootstrap/this_host.hpp"

namespace railmpi::launcher {
namespace {

using Cpus = std::span<const Cpu>;
// What each rank gets.
using Shares = std::vector<std::vector<Cpu>>;

int label_of(const Cpu& cpu, Part part) {
  return std::array{0,        cpu.package, cpu.numa, cpu.l3_cache, cpu.l2_cache, cpu.l1_cache,
                    cpu.core, cpu.id}[static_cast<std::size_t>(part)];
}

const char* plural_of(Part part) {
  return std::array{
      "hosts",     "packages",  "NUMA domains", "L3 caches",
      "L2 caches", "L1 caches", "cores",        "hardware threads"}[static_cast<std::size_t>(part)];
}

// `width` parts to a group.
std::vector<Cpus> group_by(Cpus cpus, Part part, int width = 1) {
  std::vector<Cpus> groups;
  while (!cpus.empty()) {
    std::size_t size = 1;
    for (int parts = 1; size < cpus.size(); ++size) {
      if (label_of(cpus[size], part) != label_of(cpus[size - 1], part) && ++parts > width) break;
    }
    groups.push_back(cpus.first(size));
    cpus = cpus.subspan(size);
  }
  return groups;
}

// Every CPU in the same part of the machine as one of `share`.
std::vector<int> widen(Cpus cpus, Cpus share, Part part) {
  std::set<int> labels;
  for (const Cpu& cpu : share) labels.insert(label_of(cpu, part));
  std::vector<int> ids;
  for (const Cpu& cpu : cpus) {
    if (labels.contains(label_of(cpu, part))) ids.push_back(cpu.id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

// Lists.

struct Selection {
  std::vector<int> ids;
  bool is_whole = true;
};

Selection select_cpus(Cpus cpus, const CpuList& list, Part unit) {
  const std::vector<Cpus> packages = group_by(cpus, Part::kPackage);
  const bool is_logical = list.numbers == CpuList::Numbers::kLogical;
  std::vector<Cpu> chosen;
  bool is_whole = true;
  for (const CpuList::Range& range : list.ranges) {
    const Cpus among = range.package < 0                      ? cpus
                       : range.package < std::ssize(packages) ? packages[range.package]
                                                              : Cpus();
    int index = 0;
    int found = 0;
    for (const Cpus group : group_by(among, is_logical ? unit : Part::kHwthread)) {
      const int number = is_logical ? index++ : group.front().id;
      if (number < range.first || number > range.last) continue;
      chosen.insert(chosen.end(), group.begin(), group.end());
      ++found;
    }
    is_whole &= range.last == CpuList::kLastCpu ? found > 0 : found > range.last - range.first;
  }
  const bool wants_cores = list.numbers == CpuList::Numbers::kKernelCores;
  return {widen(cpus, chosen, wants_cores ? Part::kCore : Part::kHwthread), is_whole};
}

std::string cpus_on_offer(Cpus cpus, const CpuList& list, Part unit) {
  if (list.numbers != CpuList::Numbers::kLogical) {
    return "the job may use CPUs " + ranges_text(widen(cpus, cpus, Part::kHost));
  }
  return fmt::format("the job may use {} {} in {} package(s), each counted from 0",
                     group_by(cpus, unit).size(), plural_of(unit),
                     group_by(cpus, Part::kPackage).size());
}

std::vector<Cpu> kept_to(Cpus cpus, const Pinning& pinning) {
  const std::vector<int> in = select_cpus(cpus, pinning.within, pinning.unit).ids;
  const std::vector<int> out = select_cpus(cpus, pinning.without, pinning.unit).ids;
  std::vector<Cpu> kept;
  std::ranges::copy_if(cpus, std::back_inserter(kept), [&](const Cpu& cpu) {
    return (pinning.within.ranges.empty() || std::ranges::binary_search(in, cpu.id)) &&
           !std::ranges::binary_search(out, cpu.id);
  });
  if (kept.empty()) {
    fail("the list of CPUs leaves the ranks none; {}",
         cpus_on_offer(cpus, pinning.within.ranges.empty() ? pinning.without : pinning.within,
                       pinning.unit));
  }
  return kept;
}

// Shares.

// Adds a share of `count` units from `first`, wrapping round.
void add_share(Shares& shares, const std::vector<Cpus>& units, std::size_t first,
               std::size_t count) {
  std::vector<Cpu>& share = shares.emplace_back();
  for (std::size_t i = first; i < first + count; ++i) {
    const Cpus unit = units[i % units.size()];
    share.insert(share.end(), unit.begin(), unit.end());
  }
}

// Ranks that outnumber the units each get them all.
void add_even_shares(Shares& shares, const std::vector<Cpus>& units, std::size_t ranks) {
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::size_t first = rank * units.size() / ranks;
    const std::size_t end = (rank + 1) * units.size() / ranks;
    add_share(shares, units, first, ranks > units.size() ? units.size() : end - first);
  }
}

void add_fixed_shares(Shares& shares, const std::vector<Cpus>& units, std::size_t ranks,
                      std::size_t each) {
  for (std::size_t rank = 0; rank < ranks; ++rank) add_share(shares, units, rank * each, each);
}

struct Domain {
  std::vector<Cpus> units;
  std::size_t ranks = 0;
};

std::vector<Domain> domains_of(Cpus cpus, Part part, int width, Part unit) {
  std::vector<Domain> domains;
  for (const Cpus domain : group_by(cpus, part, width)) domains.push_back({group_by(domain, unit)});
  return domains;
}

// Each rank in turn goes to the domain where it would have the most room.
std::vector<Domain> spread_over(Part part, Cpus cpus, Part unit, std::size_t ranks) {
  std::vector<Domain> domains = domains_of(cpus, part, 1, unit);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    ++std::max_element(domains.begin(), domains.end(), [](const Domain& a, const Domain& b) {
        return a.units.size() * (b.ranks + 1) < b.units.size() * (a.ranks + 1);
      })->ranks;
  }
  return domains;
}

Shares share_evenly(Cpus cpus, Part unit, std::size_t ranks) {
  Shares shares;
  if (const auto domains = group_by(cpus, Part::kNuma); ranks < domains.size()) {
    add_even_shares(shares, domains, ranks);
    return shares;
  }
  for (const Domain& domain : spread_over(Part::kNuma, cpus, unit, ranks)) {
    add_even_shares(shares, domain.units, domain.ranks);
  }
  return shares;
}

Shares share_fixed(Part part, Cpus cpus, Part unit, std::size_t ranks, std::size_t each) {
  const std::vector<Domain> domains = spread_over(part, cpus, unit, ranks);
  const bool fits = std::all_of(domains.begin(), domains.end(), [&](const Domain& domain) {
    return domain.ranks * each <= domain.units.size();
  });
  Shares shares;
  if (fits) {
    for (const Domain& domain : domains) add_fixed_shares(shares, domain.units, domain.ranks, each);
  } else {
    add_fixed_shares(shares, group_by(cpus, unit), ranks, each);
  }
  return shares;
}

// `each` is 0 for ranks that divide their part evenly.
Shares share_as_mapped(Cpus cpus, const Pinning& pinning, Part unit, std::size_t ranks,
                       std::size_t each) {
  std::vector<Domain> domains =
      domains_of(cpus, pinning.map_by.value_or(Part::kHost), pinning.map_width, unit);
  std::erase_if(domains, [&](const Domain& domain) { return domain.units.size() < each; });
  if (domains.empty()) domains = domains_of(cpus, Part::kHost, 1, unit);
  Shares shares;
  if (pinning.ranks_per_part != 0) {
    const std::size_t count = std::min<std::size_t>(pinning.ranks_per_part, ranks);
    for (std::size_t turn = 0; shares.size() < ranks; ++turn) {
      Domain& domain = domains[turn % domains.size()];
      if (each == 0) add_even_shares(shares, domain.units, count);
      for (std::size_t i = 0; each != 0 && i < count; ++i) {
        add_share(shares, domain.units, domain.ranks++ * each, each);
      }
    }
    shares.resize(ranks);
    return shares;
  }
  const auto has_room = [&](const Domain& domain) {
    return (domain.ranks + 1) * each <= domain.units.size();
  };
  while (shares.size() < ranks) {
    const bool all_are_full = std::ranges::none_of(domains, has_room);
    for (Domain& domain : domains) {
      if (shares.size() == ranks || !(all_are_full || has_room(domain))) continue;
      add_share(shares, domain.units, domain.ranks++ * each, each);
    }
  }
  return shares;
}

// Takes one item from each `part` in turn.
template <typename Item, typename CpuOf>
void take_in_turns(std::vector<Item>& items, Part part, Cpus cpus, CpuOf cpu_of) {
  std::map<int, std::size_t> positions;
  for (const Cpu& cpu : cpus) positions.try_emplace(label_of(cpu, part), positions.size());
  std::map<int, int> turns;
  std::map<std::pair<int, std::size_t>, Item> ordered;
  for (Item& item : items) {
    const int label = label_of(cpu_of(item), part);
    ordered.emplace(std::pair(turns[label]++, positions[label]), std::move(item));
  }
  items.clear();
  for (auto& [place, item] : ordered) items.push_back(std::move(item));
}

void put_in_order(std::vector<Cpu>& cpus, Pinning::Order order) {
  if (order == Pinning::Order::kKernel) std::ranges::sort(cpus, {}, &Cpu::id);
  if (order != Pinning::Order::kFarApart) return;
  for (const Part part : {Part::kCore, Part::kPackage}) {
    take_in_turns(cpus, part, cpus, std::identity());
  }
}

// One pinning.

Bindings bind_by_lists(Cpus cpus, std::span<const CpuList> lists, const Pinning& pinning,
                       std::size_t ranks) {
  const Part unit = pinning.unit;
  Bindings bindings;
  std::vector<std::vector<int>> sets;
  bool is_whole = true;
  for (const CpuList& list : lists) {
    if (sets.size() == ranks) break;
    Selection selection = select_cpus(cpus, list, unit);
    is_whole &= selection.is_whole;
    if (!selection.ids.empty()) sets.push_back(std::move(selection.ids));
  }
  const std::string offer = cpus_on_offer(cpus, lists.front(), unit);
  if (sets.empty()) fail("the list of CPUs leaves the ranks none; {}", offer);
  if (pinning.is_inherited && sets.size() < std::min(ranks, lists.size())) {
    fail("too few of the listed CPUs are left for {} ranks; {}", ranks, offer);
  }
  if (!is_whole) bindings.warnings.push_back("lacks some of the listed CPUs; " + offer);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    bindings.cpus_of_rank.push_back(sets[rank % sets.size()]);
  }
  return bindings;
}

Bindings bind_by_rule(std::vector<Cpu> cpus, const Pinning& pinning, std::size_t ranks,
                      bool is_narrowed) {
  put_in_order(cpus, pinning.order);
  const bool maps_to_parts = pinning.map_by.value_or(Part::kHost) != Part::kHost;
  const bool is_explicit = pinning.bind_to || pinning.units_each != 0;
  const std::size_t units = group_by(cpus, pinning.unit).size();
  Bindings bindings;
  // A bare list of CPUs is every rank's.
  const bool share_the_list = !pinning.within.ranges.empty() && !is_explicit && !maps_to_parts;
  const std::size_t room = pinning.map_by == Part::kHwthread ? cpus.size() : units;
  if (!pinning.is_bound || share_the_list || (!is_explicit && ranks > room)) {
    bindings.cpus_of_rank.assign(ranks,
                                 is_narrowed ? widen(cpus, cpus, Part::kHost) : std::vector<int>());
    return bindings;
  }
  auto each = static_cast<std::size_t>(pinning.units_each);
  if (pinning.size != Pinning::Size::kExact) each = std::min(each, units);
  if (each > units) {
    fail("--cpus-per-rank is {}, but the job may use only {} {}", each, units,
         plural_of(pinning.unit));
  }
  if (ranks * each > units && pinning.size == Pinning::Size::kExact) {
    bindings.warnings.push_back(
        fmt::format("has too few CPUs to give {} ranks {} each, so they share", ranks, each));
  }

  Part whole = pinning.bind_to.value_or(pinning.unit);
  Shares shares;
  if (!is_explicit && maps_to_parts) {
    const bool is_even = pinning.ranks_per_part != 0;
    if (!is_even || pinning.map_by == Part::kHwthread) whole = *pinning.map_by;
    shares = share_as_mapped(cpus, pinning, whole, ranks, is_even ? 0 : pinning.map_width);
  } else if (!is_explicit) {
    shares = share_evenly(cpus, pinning.unit, ranks);
  } else if (pinning.map_by) {
    shares = share_as_mapped(cpus, pinning, each == 0 ? whole : pinning.unit, ranks,
                             std::max<std::size_t>(each, 1));
  } else {
    const bool is_large = whole < Part::kCore && whole != Part::kHost;
    shares = share_fixed(is_large ? whole : Part::kNuma, cpus,
                         each == 0 ? std::max(whole, Part::kCore) : pinning.unit, ranks,
                         std::max<std::size_t>(each, 1));
  }
  if (pinning.rank_by == Part::kHost) {
    std::ranges::stable_sort(shares, {}, [](Cpus share) { return share.front().core; });
  } else if (pinning.rank_by) {
    take_in_turns(shares, *pinning.rank_by, cpus, [](Cpus share) { return share.front(); });
  }
  for (const std::vector<Cpu>& share : shares) {
    bindings.cpus_of_rank.push_back(widen(cpus, share, whole));
  }
  return bindings;
}

// `taken` are avoided if the rest is enough.
Bindings bind_alike(Cpus all, const std::set<int>& taken, const Pinning& pinning,
                    std::size_t ranks) {
  if (pinning.is_bound && !pinning.lists.empty()) {
    return bind_by_lists(kept_to(all, pinning), pinning.lists, pinning, ranks);
  }
  if (pinning.is_bound && pinning.is_ordered && !pinning.within.ranges.empty()) {
    return bind_by_lists(all, pinning.within.one_by_one(), pinning, ranks);
  }
  std::vector<Cpu> cpus = kept_to(all, pinning);
  const bool is_narrowed = cpus.size() != all.size();
  std::vector<Cpu> free = cpus;
  std::erase_if(free, [&](const Cpu& cpu) { return taken.contains(cpu.id); });
  const std::size_t needed = ranks * std::max(pinning.units_each, 1);
  if (pinning.is_bound && group_by(free, pinning.unit).size() >= needed) cpus = std::move(free);
  Bindings bindings = bind_by_rule(std::move(cpus), pinning, ranks, is_narrowed);
  if (!select_cpus(all, pinning.within, pinning.unit).is_whole) {
    bindings.warnings.push_back("lacks some of the listed CPUs; " +
                                cpus_on_offer(all, pinning.within, pinning.unit));
  }
  return bindings;
}

Bindings bind_or_yield(Cpus all, const std::set<int>& taken, const Pinning& pinning,
                       std::size_t ranks) {
  try {
    return bind_alike(all, taken, pinning, ranks);
  } catch (const Error& error) {
    if (!pinning.is_inherited) throw;
    Bindings bindings = bind_alike(all, taken, {}, ranks);
    bindings.warnings.push_back(
        fmt::format("ignores the binding that another MPI's variables ask for: {}", error.what()));
    return bindings;
  }
}

// Those who name their CPUs choose first, and those who take whatever there is choose last.
int turn_of(const Pinning& pinning) {
  if (!pinning.lists.empty() || !pinning.within.ranges.empty()) return 0;
  return pinning.bind_to || pinning.units_each != 0 ? 1 : 2;
}

}  // namespace

std::vector<Cpu> usable_cpus() {
  const std::vector<int> allowed = bootstrap::allowed_cpus();
  std::vector<Cpu> cpus = discover_topology().cpus;
  std::erase_if(cpus, [&](const Cpu& cpu) { return !std::ranges::binary_search(allowed, cpu.id); });
  if (cpus.empty()) fail("hwloc finds none of the CPUs that this process may use");
  return cpus;
}

int count_parts(Cpus cpus, Part part, const Pinning& pinning) {
  try {
    return static_cast<int>(group_by(kept_to(cpus, pinning), part).size());
  } catch (const Error&) {
    if (!pinning.is_inherited) throw;
    return static_cast<int>(group_by(cpus, part).size());
  }
}

std::vector<std::string> describe_parts(Cpus cpus) {
  std::vector<std::string> lines;
  for (const Part part : {Part::kPackage, Part::kNuma, Part::kL3, Part::kCore}) {
    std::vector<std::string> sets;
    for (const Cpus group : group_by(cpus, part)) {
      sets.push_back(fmt::format("[{}]", ranges_text(widen(cpus, group, part))));
    }
    lines.push_back(fmt::format("{} {}", plural_of(part), join(sets, " ")));
  }
  return lines;
}

Bindings plan_bindings(Cpus cpus, std::span<const Pinning* const> pinnings) {
  struct Alike {
    const Pinning* pinning;
    std::vector<std::size_t> ranks;
  };
  std::vector<Alike> groups;
  for (std::size_t rank = 0; rank < pinnings.size(); ++rank) {
    auto group = std::ranges::find_if(groups, [&](const Alike& each) {
      return each.pinning == pinnings[rank] || *each.pinning == *pinnings[rank];
    });
    if (group == groups.end()) group = groups.insert(group, {pinnings[rank], {}});
    group->ranks.push_back(rank);
  }
  std::ranges::stable_sort(groups, {}, [](const Alike& each) { return turn_of(*each.pinning); });

  Bindings all;
  all.cpus_of_rank.resize(pinnings.size());
  std::set<int> taken;
  for (const auto& [pinning, ranks] : groups) {
    Bindings some = bind_or_yield(cpus, taken, *pinning, ranks.size());
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      taken.insert(some.cpus_of_rank[i].begin(), some.cpus_of_rank[i].end());
      all.cpus_of_rank[ranks[i]] = std::move(some.cpus_of_rank[i]);
    }
    all.warnings.insert(all.warnings.end(), some.warnings.begin(), some.warnings.end());
  }
  return all;
}

std::vector<int> cpus_in_list(Cpus cpus, const CpuList& list, Part unit) {
  Selection selection = select_cpus(cpus, list, unit);
  if (!selection.is_whole) fail("there is no such CPU; {}", cpus_on_offer(cpus, list, unit));
  return std::move(selection.ids);
}

}  // namespace railmpi::launcher
