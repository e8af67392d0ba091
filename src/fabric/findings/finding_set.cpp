#include "fabric/findings/finding_set.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "fabric/findings/catalogue.hpp"
#include "fabric/findings/host_list.hpp"

namespace railmpi::fabric {
namespace {

constexpr std::size_t kMostTraits = 4;

// A fall to TCP names both hosts, even where one alone is at fault.
bool is_of_a_pair(const Finding& finding) {
  return finding.parties.size() > 1 || finding.code == kRdmaUnused;
}

bool names_a_host(const Finding& finding) {
  return !finding.host.empty() || !finding.parties.empty();
}

}  // namespace

void FindingSet::add(const Finding& finding) {
  ++arrivals_;
  if (names_a_host(finding) && is_of_a_pair(finding)) return enter(finding, arrivals_);
  const auto [entry, is_new] = singles_.try_emplace(finding.code + finding.message);
  Single& single = entry->second;
  if (is_new) single = {arrivals_, finding};
  single.finding.severity = std::max(single.finding.severity, finding.severity);
}

void FindingSet::enter(const Finding& finding, std::size_t arrival) {
  const auto likeness = std::tie(finding.severity, finding.code, finding.fix);
  auto entry = groups_.find(likeness);
  if (entry == groups_.end()) entry = groups_.emplace(likeness, Group{arrival}).first;
  Group& group = entry->second;
  if (group.firsts.size() <= kMostToldApart && std::ranges::count(group.firsts, finding) == 0) {
    group.firsts.push_back(finding);
  }
  if (finding.parties.empty()) group.hosts_by_trait[""].insert(finding.host);
  for (const auto& [host, trait] : finding.parties) group.hosts_by_trait[trait].insert(host);
}

Finding FindingSet::summary_of(const Group& group) {
  std::vector<std::pair<std::string, HostSet>> parts;
  HostSet all;
  for (const auto& [trait, hosts] : group.hosts_by_trait) {
    parts.emplace_back(trait, HostSet(hosts.begin(), hosts.end()));
    all.insert(hosts.begin(), hosts.end());
  }
  // The few that differ are the likeliest to need mending.
  std::ranges::stable_sort(parts, {}, [](const auto& part) { return part.second.size(); });
  std::vector<std::string> texts;
  HostSet others;
  for (const auto& [trait, hosts] : parts) {
    if (texts.size() < kMostTraits) {
      texts.push_back(brief_list(hosts) + (trait.empty() ? "" : fmt::format(" ({})", trait)));
    } else {
      others.insert(hosts.begin(), hosts.end());
    }
  }
  if (!others.empty()) texts.push_back(brief_list(others));

  Finding summary = group.firsts.front();
  summary.host = all.size() == 1 ? *all.begin() : "";
  summary.message +=
      fmt::format(". Findings like this concern {}{}",
                  all.size() == 1 ? "" : fmt::format("{} hosts: ", all.size()), join(texts, "; "));
  summary.parties.clear();
  for (const std::string& host : all) summary.parties.push_back({host});
  return summary;
}

std::vector<Finding> FindingSet::take() && {
  std::map<std::size_t, const Finding*> singles;
  for (const auto& [words, single] : singles_) singles[single.arrival] = &single.finding;
  std::multimap<std::size_t, Finding> by_arrival;
  for (const auto& [arrival, finding] : singles) {
    // A list of hosts could not stand for one that names none.
    if (names_a_host(*finding)) {
      enter(*finding, arrival);
    } else {
      by_arrival.emplace(arrival, *finding);
    }
  }
  for (const auto& [likeness, group] : groups_) {
    if (group.firsts.size() > kMostToldApart) {
      by_arrival.emplace(group.arrival, summary_of(group));
    } else {
      for (const Finding& finding : group.firsts) by_arrival.emplace(group.arrival, finding);
    }
  }
  std::vector<Finding> all;
  all.reserve(by_arrival.size());
  for (auto& [arrival, finding] : by_arrival) all.push_back(std::move(finding));
  std::ranges::stable_sort(all, std::greater{}, &Finding::severity);
  return all;
}

}  // namespace railmpi::fabric
