#include "fabric/subnet/review.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "base/text.hpp"
#include "fabric/findings/catalogue.hpp"

namespace railmpi::fabric {
namespace {

// That of most links; of two that are as common, the faster.
LinkRate usual_rate(const Subnet& subnet) {
  std::map<LinkRate, std::size_t> counts;
  for (const Link& link : subnet.links) ++counts[subnet.rate(link)];
  const auto most = std::ranges::max_element(
      counts, {}, [](const auto& entry) { return std::pair(entry.second, entry.first.gbps()); });
  return most == counts.end() ? LinkRate{} : most->first;
}

// "A", "A and B", "A, B, C and 4 more".
std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kMostNamed = 3;
  if (names.size() == 1) return names.front();
  const std::size_t first = std::min(names.size() - 1, kMostNamed);
  const std::size_t rest = names.size() - first;
  return fmt::format("{} and {}", join(std::span(names).first(first), ", "),
                     rest == 1 ? names.back() : fmt::format("{} more", rest));
}

class Reviewer {
 public:
  explicit Reviewer(const Subnet& subnet) : subnet_(subnet), usual_(usual_rate(subnet)) {
    if (check_origin()) check_managers();
    check_answers();
    check_guids();
    check_lids();
    for (std::size_t link = 0; link < subnet.links.size(); ++link) {
      check_state(link);
      check_rate(link);
      check_errors(link);
    }
    check_training();
    check_lesser_links();
    check_counters_were_read();
    std::ranges::stable_sort(review_.findings, std::greater(), &Finding::severity);
  }

  Review take() { return std::move(review_); }

 private:
  void add(Cause cause, Severity severity, std::string message) {
    review_.findings.push_back(to_finding({cause, "", std::move(message)}, severity));
  }

  void add_for_link(std::size_t link, Cause cause, Severity severity, std::string_view what) {
    const auto& [near, far] = subnet_.links[link];
    add(cause, severity,
        fmt::format("the link from {} to {} {}", subnet_.name(near), subnet_.name(far), what));
    Severity& gravest = review_.faulty_links[link];
    gravest = std::max(gravest, severity);
  }

  // Tells twins apart, which may differ in nothing else.
  std::string whereabouts(PortPlace place) const {
    for (const Link& link : subnet_.links) {
      for (const auto& [near, far] : {link, Link{link[1], link[0]}}) {
        if (near.node != place.node || (near.port != place.port && place.port != 0)) continue;
        return fmt::format("{} (cabled to {})", subnet_.name(place), subnet_.name(far));
      }
    }
    return subnet_.name(place);
  }

  // The ports that have a GUID and LIDs of their own: each of a host's, and one for a switch.
  std::vector<std::pair<PortPlace, const NodePort*>> addressed_ports() const {
    std::vector<std::pair<PortPlace, const NodePort*>> found;
    for (std::size_t index = 0; index < subnet_.nodes.size(); ++index) {
      const bool is_switch = subnet_.nodes[index].kind == NodeKind::kSwitch;
      for (const auto& [number, port] : subnet_.nodes[index].ports) {
        found.emplace_back(PortPlace{index, is_switch ? 0 : number}, &port);
        if (is_switch) break;
      }
    }
    return found;
  }

  // Says whether anything beyond this host could be seen.
  bool check_origin() {
    if (!subnet_.links.empty()) return true;
    if (subnet_.dead_ends.empty()) {
      add(Cause::kPortDown, Severity::kError,
          fmt::format("{} has no link, so nothing of the subnet can be seen from here",
                      subnet_.name(subnet_.origin)));
    }
    return false;
  }

  void check_managers() {
    std::vector<std::string> masters;
    std::vector<std::string> others;
    for (const Manager& manager : subnet_.managers) {
      const std::string name = subnet_.name(manager.place);
      if (manager.state == ManagerState::kMaster) {
        masters.push_back(name);
      } else {
        others.push_back(fmt::format("the one on {} is {}", name, to_string(manager.state)));
      }
    }
    if (masters.size() > 1) {
      add(Cause::kSeveralManagers, Severity::kError,
          fmt::format("the subnet managers on {} each take themselves for the master",
                      some_of(masters)));
    } else if (masters.empty()) {
      add(Cause::kNoSubnetManager, Severity::kError,
          others.empty() ? "no subnet manager is running, so no link can become active"
                         : fmt::format("no subnet manager is in charge: {}", some_of(others)));
    }
  }

  void check_answers() {
    for (const PortPlace& place : subnet_.dead_ends) {
      add(Cause::kNodeSilent, Severity::kError,
          fmt::format("the link at {} is up, but its other end does not answer",
                      subnet_.name(place)));
    }
    for (const Node& node : subnet_.nodes) {
      if (!node.left_questions_unanswered) continue;
      add(Cause::kNodeSilent, Severity::kWarning,
          fmt::format("{} left questions unanswered, so some of its links may be missing here",
                      subnet_.name(node)));
    }
  }

  void check_guids() {
    std::map<std::uint64_t, std::map<std::size_t, PortPlace>> node_guids;
    std::map<std::uint64_t, std::vector<PortPlace>> port_guids;
    for (const auto& [place, port] : addressed_ports()) {
      const std::uint64_t node_guid = subnet_.nodes[place.node].guid;
      auto& twins = node_guids[node_guid];
      twins.emplace(place.node, place);
      // That a twin's ports are twins too is no news.
      if (twins.begin()->first == place.node) port_guids[port->guid].push_back(place);
    }
    for (const auto& [guid, twins] : node_guids) {
      std::vector<PortPlace> places;
      for (const auto& [node, place] : twins) places.push_back(place);
      check_unique(Cause::kDuplicateGuid, "node GUID " + guid_text(guid), places);
    }
    for (const auto& [guid, places] : port_guids) {
      check_unique(Cause::kDuplicateGuid, "port GUID " + guid_text(guid), places);
    }
  }

  void check_lids() {
    std::map<unsigned, std::vector<PortPlace>> owners;
    for (const auto& [place, port] : addressed_ports()) {
      if (port->lid == 0) continue;
      for (unsigned i = 0; i < 1U << port->lmc; ++i) owners[port->lid + i].push_back(place);
    }
    std::set<std::vector<PortPlace>> told;
    for (const auto& [lid, places] : owners) {
      if (places.size() > 1 && told.insert(places).second) {
        check_unique(Cause::kDuplicateLid, fmt::format("LID {}", lid), places);
      }
    }
  }

  void check_unique(Cause cause, const std::string& what, const std::vector<PortPlace>& owners) {
    if (owners.size() < 2) return;
    std::vector<std::string> names;
    for (const PortPlace& place : owners) names.push_back(whereabouts(place));
    add(cause, Severity::kError, fmt::format("{} share {}", some_of(names), what));
  }

  // Without a master every new link waits, and that is one finding.
  void check_state(std::size_t link) {
    const LinkState state = subnet_.state(subnet_.links[link]);
    if (state == LinkState::kActive || subnet_.master() == nullptr) return;
    add_for_link(link, Cause::kLinkStuck, Severity::kError,
                 fmt::format("is up, but stuck in state {} and carries no data", to_string(state)));
  }

  // The best that both ends support, and that either has enabled or most other links run at. What
  // is merely supported is no measure: a site may run all of its links below that.
  LinkRate expected_rate(const Link& link) const {
    const NodePort& a = subnet_.port(link[0]);
    const NodePort& b = subnet_.port(link[1]);
    const auto best = [&](unsigned LinkRate::*part) {
      const unsigned up_to_usual = usual_.*part == 0 ? 0 : usual_.*part * 2 - 1;
      return std::bit_floor(a.supported.*part & b.supported.*part &
                            (a.enabled.*part | b.enabled.*part | up_to_usual));
    };
    return {best(&LinkRate::width), best(&LinkRate::speed)};
  }

  void check_rate(std::size_t link) {
    const LinkRate active = subnet_.rate(subnet_.links[link]);
    const LinkRate expected = expected_rate(subnet_.links[link]);
    const LinkRate best{std::max(active.width, expected.width),
                        std::max(active.speed, expected.speed)};
    if (best == active) return;
    const std::string what =
        fmt::format("runs at {} ({} Gb/s), though both ends can do {} ({} Gb/s)",
                    active.to_string(), active.gbps(), best.to_string(), best.gbps());
    add_for_link(link, active.width < best.width ? Cause::kLinkNarrow : Cause::kLinkSlow,
                 Severity::kWarning, what);
  }

  void check_errors(std::size_t link) {
    Severity severity = Severity::kNote;
    std::vector<std::string> counts;
    for (const PortPlace& end : subnet_.links[link]) {
      const ErrorCounts errors = subnet_.port(end).errors.value_or(ErrorCounts{});
      for (std::size_t i = 0; i < errors.size(); ++i) {
        const ErrorCounter& counter = kErrorCounters[i];
        if (errors[i] < (counter.rises_in_health ? counter.limit : 1)) continue;
        if (errors[i] >= counter.limit) severity = Severity::kWarning;
        counts.push_back(fmt::format("{} {} at {}", counter.name, errors[i],
                                     subnet_.name(subnet_.nodes[end.node])));
      }
    }
    if (counts.empty()) return;
    add_for_link(link, Cause::kLinkErrors, severity, "has counted errors: " + join(counts, ", "));
  }

  void check_training() {
    for (std::size_t node = 0; node < subnet_.nodes.size(); ++node) {
      for (const auto& [number, port] : subnet_.nodes[node].ports) {
        if (number == 0 || port.state != LinkState::kTraining) continue;
        add(Cause::kLinkStuck, Severity::kWarning,
            fmt::format("{} has a cable, but its link is stuck in training",
                        subnet_.name({node, number})));
      }
    }
  }

  void check_lesser_links() {
    std::vector<std::string> names;
    for (const Link& link : subnet_.links) {
      const LinkRate rate = subnet_.rate(link);
      if (rate.gbps() >= usual_.gbps() || rate.gbps() < expected_rate(link).gbps()) continue;
      names.push_back(fmt::format("{} to {} ({})", subnet_.name(link[0]), subnet_.name(link[1]),
                                  rate.to_string()));
    }
    if (names.empty()) return;
    add(Cause::kLinkOfLesserKind, Severity::kNote,
        fmt::format("most links run at {}, which the ends of some cannot: {}", usual_.to_string(),
                    some_of(names)));
  }

  void check_counters_were_read() {
    std::set<std::size_t> unread;
    for (const Link& link : subnet_.links) {
      if (subnet_.state(link) != LinkState::kActive) continue;
      for (const PortPlace& end : link) {
        if (!subnet_.port(end).errors) unread.insert(end.node);
      }
    }
    std::vector<std::string> names;
    for (const std::size_t node : unread) names.push_back(subnet_.name(subnet_.nodes[node]));
    if (names.empty()) return;
    add(Cause::kCountersUnread, Severity::kNote,
        fmt::format("the error counters of {} could not be read", some_of(names)));
  }

  const Subnet& subnet_;
  LinkRate usual_;
  Review review_;
};

}  // namespace

Review review_subnet(const Subnet& subnet) { return Reviewer(subnet).take(); }

}  // namespace railmpi::fabric
