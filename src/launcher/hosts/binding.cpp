#include "launcher/hosts/binding.hpp"

#include <algorithm>
#include <set>

#include "bootstrap/this_host.hpp"

namespace railmpi::launcher {
namespace {

using Cpus = std::span<const Cpu>;
using Level = int Cpu::*;
// What each rank gets.
using Shares = std::vector<std::vector<Cpu>>;

std::vector<Cpus> group_by(Cpus cpus, Level level) {
  std::vector<Cpus> groups;
  while (!cpus.empty()) {
    std::size_t size = 1;
    while (size < cpus.size() && cpus[size].*level == cpus.front().*level) ++size;
    groups.push_back(cpus.first(size));
    cpus = cpus.subspan(size);
  }
  return groups;
}

// Adds a share of `count` units from `first`, wrapping round.
void add_share(Shares& shares, const std::vector<Cpus>& units, std::size_t first,
               std::size_t count) {
  std::vector<Cpu>& share = shares.emplace_back();
  for (std::size_t i = first; i < first + count; ++i) {
    const Cpus unit = units[i % units.size()];
    share.insert(share.end(), unit.begin(), unit.end());
  }
}

void add_even_shares(Shares& shares, const std::vector<Cpus>& units, std::size_t ranks) {
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::size_t first = rank * units.size() / ranks;
    add_share(shares, units, first, (rank + 1) * units.size() / ranks - first);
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

// Each rank in turn goes to the domain where it would have the most room.
std::vector<Domain> spread_over(Level part, Cpus cpus, Level unit, std::size_t ranks) {
  std::vector<Domain> domains;
  for (const Cpus domain : group_by(cpus, part)) domains.push_back({group_by(domain, unit)});
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    ++std::max_element(domains.begin(), domains.end(), [](const Domain& a, const Domain& b) {
        return a.units.size() * (b.ranks + 1) < b.units.size() * (a.ranks + 1);
      })->ranks;
  }
  return domains;
}

Shares share_evenly(Cpus cpus, std::size_t ranks) {
  Shares shares;
  if (const auto domains = group_by(cpus, &Cpu::numa); ranks < domains.size()) {
    add_even_shares(shares, domains, ranks);
    return shares;
  }
  for (const Domain& domain : spread_over(&Cpu::numa, cpus, &Cpu::core, ranks)) {
    add_even_shares(shares, domain.units, domain.ranks);
  }
  return shares;
}

Shares share_fixed(Level part, Cpus cpus, Level unit, std::size_t ranks, std::size_t each) {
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

// Every CPU in the same part of the machine as one of `share`.
std::vector<int> widen(Cpus cpus, Cpus share, Level level) {
  std::set<int> parts;
  for (const Cpu& cpu : share) parts.insert(cpu.*level);
  std::vector<int> ids;
  for (const Cpu& cpu : cpus) {
    if (parts.contains(cpu.*level)) ids.push_back(cpu.id);
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

Level level_of(Binding bind_to) {
  switch (bind_to) {
    case Binding::kHwthread: return &Cpu::id;
    case Binding::kNuma: return &Cpu::numa;
    case Binding::kPackage: return &Cpu::package;
    default: return &Cpu::core;
  }
}

}  // namespace

std::vector<Cpu> usable_cpus() {
  const std::vector<int> allowed = bootstrap::allowed_cpus();
  std::vector<Cpu> cpus = discover_topology().cpus;
  std::erase_if(cpus, [&](const Cpu& cpu) { return !std::ranges::binary_search(allowed, cpu.id); });
  if (cpus.empty()) fail("hwloc finds none of the CPUs that this process may use");
  return cpus;
}

int count_cores(Cpus cpus) { return static_cast<int>(group_by(cpus, &Cpu::core).size()); }

Bindings plan_bindings(Cpus cpus, int ranks, Binding bind_to, int cpus_per_rank) {
  const Level unit = bind_to == Binding::kHwthread ? &Cpu::id : &Cpu::core;
  const auto units = std::ssize(group_by(cpus, unit));
  const bool automatic = bind_to == Binding::kAuto && cpus_per_rank == 0;
  Bindings bindings;
  if (bind_to == Binding::kNone || (automatic && ranks > units)) {
    bindings.cpus_of_rank.resize(ranks);
    return bindings;
  }
  if (cpus_per_rank > units) {
    fail("--cpus-per-rank is {}, but the job may use only {} {}", cpus_per_rank, units,
         unit == &Cpu::id ? "hardware threads" : "cores");
  }
  const Level domain = bind_to == Binding::kPackage ? &Cpu::package : &Cpu::numa;
  bindings.overlapping = std::int64_t{ranks} * cpus_per_rank > units;
  for (const std::vector<Cpu>& share :
       automatic ? share_evenly(cpus, ranks)
                 : share_fixed(domain, cpus, unit, ranks, std::max(cpus_per_rank, 1))) {
    bindings.cpus_of_rank.push_back(widen(cpus, share, level_of(bind_to)));
  }
  return bindings;
}

}  // namespace railmpi::launcher
