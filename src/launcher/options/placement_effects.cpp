// Which hosts the ranks go to, and which parts of them.

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "config/values.hpp"
#include "launcher/options/effects.hpp"

namespace railmpi::launcher::effect {
namespace {

void append_hosts(std::vector<Host>& hosts, std::vector<Host> more) {
  std::ranges::move(more, std::back_inserter(hosts));
}

void keep_hydras_order(Request& request) {
  request.line.host_rules.keeps_order |= request.family != Family::kOpenMpi;
}

PerPart parse_slots_of_host(std::string_view value) {
  const std::string word = to_lower(trim(value));
  if (word == "cores" || word == "allcores") return {1, Part::kCore};
  if (word == "hwthreads" || word == "all") return {1, Part::kHwthread};
  if (word == "sockets" || word == "packages") return {1, Part::kPackage};
  if (word == "numas") return {1, Part::kNuma};
  return {word == "none" ? 1 : parse_count(word, "ranks"), Part::kHost};
}

void apply_map_modifier(Request& request, std::string_view policy, const std::string& word) {
  HostRules& rules = request.line.host_rules;
  const std::string value = word.substr(word.find('=') + 1);
  if (word.starts_with("pe=")) {
    cpus_per_rank(request, value);
  } else if (word.starts_with("pe-list=")) {
    cpu_set(request, value);
  } else if (word.starts_with("file=") && policy == "rankfile") {
    request.rank_file = value;
  } else if (word.starts_with("file=") && policy == "seq") {
    hostfile(request, value);
  } else if (word == "ordered") {
    request.pinning().is_ordered = true;
  } else if (word == "hwtcpus") {
    hardware_threads(request, "");
  } else if (word == "corecpus") {
    request.pinning().unit = Part::kCore;
  } else if (word == "nolocal") {
    rules.avoids_this_host = true;
  } else if (word == "oversubscribe" || word == "nooversubscribe") {
    rules.may_oversubscribe = word == "oversubscribe";
  } else if (word == "span") {
    request.segment().placement.turn = {1, request.pinning().map_by.value_or(Part::kHost)};
  } else if (word == "display" || word == "displaydevel" || word == "displayalloc" ||
             word == "displaytopo") {
    display(request, word == "displayalloc" ? "alloc" : word == "displaytopo" ? "topo" : "map");
  } else if (word == "donotlaunch") {
    request.line.launches = false;
  } else if (parse_integer(word, 1, kMostRanks) && request.pinning().map_by) {
    request.pinning().map_width = parse_count(word, "parts");
  } else if (word != "inherit" && word != "noinherit") {
    fail("it has no modifier {}", in_quotes(word));
  }
}

// Open MPI's --host chooses among the hosts of a hostfile.
std::vector<Host> chosen_among(std::span<const Host> listed, std::span<const Host> named) {
  std::multimap<std::string_view, const Host*> entries;
  for (const Host& host : listed) entries.emplace(host.name, &host);
  std::map<std::string_view, int> mentions;
  for (const Host& host : named) ++mentions[host.name];
  std::vector<Host> chosen;
  for (const Host& host : named) {
    const auto [first, end] = entries.equal_range(host.name);
    if (first == end) return {};
    if (host.slots != 0 || mentions[host.name] > 1) {
      chosen.emplace_back(*first->second).slots = std::max(host.slots, 1);
      continue;
    }
    for (auto entry = first; entry != end; ++entry) chosen.push_back(*entry->second);
  }
  return chosen;
}

// To the mpirun of Open MPI and of Intel MPI a bare name is all of a host's cores, and here it is
// one slot. Each host keeps its number of ranks, but gets consecutive ones, as those scripts
// expect.
void review_bare_names(Request& request) {
  CommandLine& line = request.line;
  Segment& segment = line.segments.front();
  const HostRules& rules = line.host_rules;
  std::set<std::string_view> bare;
  for (const Host& host : segment.hosts) {
    if (host.slots == 0) bare.insert(host.name);
  }
  if (line.segments.size() != 1 || bare.size() != segment.hosts.size() || rules.keeps_order ||
      segment.placement != Placement{} || !request.default_slots_name.empty() ||
      !rules.may_oversubscribe || !request.rank_file.empty()) {
    return;
  }
  segment.placement.numbering = Numbering::kHostByHost;
  if (segment.ranks) return;
  line.remarks.emplace_back(
      "hint: the hostfile gives no slots, so each host gets one rank; add -ppn cores for one on "
      "each "
      "core, or -ppn 1 to say that this is meant");
}

}  // namespace

void ranks(Request& request, Value value) { request.segment().ranks = parse_count(value, "ranks"); }

void host_list(Request& request, Value value) {
  append_hosts(request.host_lists().named, parse_host_list(value, 0));
}

void hostfile(Request& request, Value value) {
  request.host_lists().file_came_first |= request.host_lists().named.empty();
  append_hosts(request.host_lists().listed, read_hostfile_with_slots(value, 0));
}

void hydra_host_list(Request& request, Value value) {
  keep_hydras_order(request);
  host_list(request, value);
}

void hydra_hostfile(Request& request, Value value) {
  keep_hydras_order(request);
  hostfile(request, value);
}

void default_hostfile(Request& request, Value value) {
  // Open MPI has a word for no file.
  if (trim(value) == "none") return;
  request.line.default_hostfile = {request.name, std::string(trim(value))};
}

void default_slots(Request& request, Value value) {
  request.line.host_rules.default_slots = parse_slots_of_host(value);
  request.default_slots_name = request.name;
}

void intel_ranks_per_host(Request& request, Value value) {
  const std::string_view respect = request.environment.get("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT");
  respect.empty() || is_on(respect) ? default_slots(request, value)
                                    : ranks_per_host(request, value);
}

void ranks_per_host(Request& request, Value value) {
  request.segment().placement.slots = parse_slots_of_host(value);
}

void map_by(Request& request, Value value) {
  const std::vector<std::string> words = policy_words(value);
  const std::string& policy = words.front();
  Placement& placement = request.segment().placement;
  Pinning& pinning = request.pinning();
  // An option replaces the policy of a variable.
  if (!policy.empty() && pinning.ranks_per_part != 0) {
    pinning.ranks_per_part = 0;
    placement.slots = {};
  }
  std::size_t used = 1;
  if (policy == "ppr" && words.size() >= 3 && part_named(words[2])) {
    placement.slots = {parse_count(words[1], "ranks"), *part_named(words[2])};
    pinning.map_by = placement.slots.part;
    pinning.ranks_per_part = placement.slots.count;
    used = 3;
  } else if (part_named(policy) || policy == "slot") {
    placement.turn = {policy == "node" ? 1 : 0, Part::kHost};
    pinning.map_by = part_named(policy).value_or(Part::kHost);
  } else if (policy == "seq") {
    request.line.host_rules.keeps_order = request.has_one_rank_per_line = true;
  } else if (policy.starts_with("pe-list=") || policy.starts_with("pe=")) {
    used = 0;
  } else if (!policy.empty() && policy != "rankfile") {
    fail(kUnsupported,
         "{} is not supported; use slot, node, package, numa, l3cache, l2cache, l1cache, core, "
         "hwthread, ppr:N:PART, seq, pe-list=LIST or rankfile:file=FILE",
         in_quotes(value));
  }
  if (pinning.is_inherited && pinning.map_by > Part::kHost) pinning.lists.clear();
  for (const std::string& word : std::span(words).subspan(used)) {
    apply_map_modifier(request, policy, word);
  }
  if (policy == "rankfile" && request.rank_file.empty()) fail("write rankfile:file=FILE");
}

void mapper(Request& request, Value value) {
  if (value == "seq") return map_by(request, value);
  if (value == "round_robin" || value == "ppr" || value == "rank_file") return;
  fail(kUnsupported, "{} is not supported; use --map-by or --rankfile", in_quotes(value));
}

void rank_file(Request& request, Value value) {
  if (value.empty()) fail("it needs a file");
  request.rank_file = value;
}

void rank_by(Request& request, Value value) {
  const std::vector<std::string> words = policy_words(value);
  const std::string& policy = words.front();
  const std::optional<Part> part = part_named(policy);
  const bool fills = words.back() == "fill";
  if (!(part || policy == "slot" || policy == "fill") || words.size() > (fills ? 2U : 1U)) {
    fail(kUnsupported, "{} is not supported; use slot, fill, node or a part such as package",
         in_quotes(value));
  }
  request.segment().placement.numbering =
      policy == "node" ? Numbering::kInTurns : Numbering::kHostByHost;
  if (policy == "node" || policy == "slot") return;
  request.pinning().rank_by = fills || part >= Part::kCore ? Part::kHost : part;
}

void order_hosts(Request& request, Value value) {
  using enum HostRules::Sorting;
  request.line.host_rules.sorting =
      parse_choice(value, {"ascending", "descending"}) == 0 ? kFewestSlotsFirst : kMostSlotsFirst;
}

void universe_size(Request& request, Value value) {
  const std::string word = to_lower(trim(value));
  request.line.host_rules.universe_size.reset();
  if (word == "system" || word == "infinite") return;
  request.line.host_rules.universe_size = parse_count(word, "ranks");
}

void settle_hosts(Request& request) {
  CommandLine& line = request.line;
  for (auto& [index, lists] : request.lists_of_segment) {
    for (Host& host : lists.listed) host.slots = request.has_one_rank_per_line ? 1 : host.slots;
  }
  const std::vector<Host> common = request.lists_of_segment[0].listed;
  const bool has_only_hostfile = !common.empty() && request.lists_of_segment[0].named.empty();
  bool first_has_chosen = false;
  for (std::size_t i = 0; i < line.segments.size(); ++i) {
    auto& [named, listed, file_came_first] = request.lists_of_segment[i];
    Segment& segment = line.segments[i];
    if (!named.empty()) segment.hosts = chosen_among(listed.empty() ? common : listed, named);
    if (i == 0) first_has_chosen = !segment.hosts.empty();
    if (!segment.hosts.empty()) continue;
    // Open MPI's --host gives one slot for each mention, whatever a hostfile's names get.
    if (request.family == Family::kOpenMpi || !line.host_rules.may_oversubscribe ||
        request.default_slots_name.find("MCA_") != std::string::npos) {
      for (Host& host : named) host.slots = std::max(host.slots, 1);
    }
    if (file_came_first) named.swap(listed);
    segment.hosts = std::move(named);
    append_hosts(segment.hosts, std::move(listed));
    if (!segment.hosts.empty() || !first_has_chosen) continue;
    segment.hosts = common;
    segment.shares_hosts = true;
    segment.ranks = segment.ranks.value_or(1);
  }
  // Only Open MPI can forbid it, and there a bare name stands for all of the host's cores.
  if (!line.host_rules.may_oversubscribe && request.default_slots_name.empty()) {
    line.host_rules.default_slots = {1, Part::kCore};
  }
  if (line.segments.front().hosts.empty() &&
      line.default_hostfile.variable.find("HYDRA") != std::string::npos) {
    keep_hydras_order(request);
  }
  if (request.family == Family::kMpirun && has_only_hostfile) review_bare_names(request);
  if (request.rank_file.empty()) return;
  line.host_rules.rank_file = read_rank_file(request.rank_file, request.rank_file_numbers);
}

}  // namespace railmpi::launcher::effect
