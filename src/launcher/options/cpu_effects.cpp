// Which CPUs the ranks are bound to, in the words of Open MPI, Hydra, Intel MPI, MVAPICH and Cray.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "config/values.hpp"
#include "launcher/options/effects.hpp"

namespace railmpi::launcher::effect {
namespace {

constexpr auto kKernelNumbers = CpuList::Numbers::kKernel;

// Lists and loose sizes are complete answers, which a later wish replaces.
Pinning& bind_anew(Request& request) {
  Pinning& pinning = request.pinning();
  pinning.is_bound = true;
  pinning.is_inherited = false;
  pinning.lists.clear();
  if (pinning.size != Pinning::Size::kExact) {
    pinning.size = Pinning::Size::kExact;
    pinning.units_each = 0;
    pinning.unit = Part::kCore;
    pinning.order = Pinning::Order::kNeighbours;
  }
  return pinning;
}

void bind_to_part(Request& request, std::optional<Part> part) {
  Pinning& pinning = bind_anew(request);
  pinning.bind_to = part;
  if (part == Part::kHwthread) pinning.unit = Part::kHwthread;
}

void unbind(Request& request) {
  request.pinning().is_bound = request.pinning().is_inherited = false;
  request.asks_for_no_binding = request.name.starts_with('-');
}

// A list for each rank, with `separator` between them.
void bind_to_lists(Request& request, std::string_view text, char separator, bool are_masks) {
  Pinning& pinning = bind_anew(request);
  for (const std::string_view item : split(text, separator)) {
    pinning.lists.push_back(are_masks ? CpuList::parse_mask(item)
                                      : CpuList::parse(item, kKernelNumbers));
  }
}

void take_in_kernel_order(Pinning& pinning) {
  pinning.unit = Part::kHwthread;
  pinning.order = Pinning::Order::kKernel;
  pinning.map_by = Part::kHost;
}

void apply_bind_modifier(Request& request, const std::string& word) {
  Pinning& pinning = request.pinning();
  if (word == "report") {
    request.choose("report-bindings", "on");
  } else if (word == "ordered") {
    pinning.is_ordered = true;
  } else if (word == "hwtcpus") {
    hardware_threads(request, "");
  } else if (word.starts_with("pe=")) {
    cpus_per_rank(request, word.substr(3));
  } else if (parse_integer(word, 1, kMostRanks)) {
    cpus_per_rank(request, word);
    if (pinning.bind_to.value_or(Part::kCore) >= Part::kCore) return;
    pinning.unit = *pinning.bind_to;
    pinning.map_by = pinning.map_by.value_or(Part::kHost);
  } else if (word != "overload-allowed" && word != "overload" && word != "no-overload" &&
             word != "if-supported") {
    fail("it has no modifier {}", in_quotes(word));
  }
}

// Intel MPI's -binding "pin=on;domain=omp;order=scatter".
void intel_binding(Request& request, std::string_view value) {
  std::map<std::string, std::string> properties;
  for (const std::string_view item : split(value, ';')) {
    const std::size_t equals = item.find('=');
    if (trim(item).empty()) continue;
    if (equals == std::string_view::npos) fail("{} is not NAME=VALUE", in_quotes(item));
    properties[to_lower(trim(item.substr(0, equals)))] = trim(item.substr(equals + 1));
  }
  if (const auto map = properties.extract("map")) {
    const std::string& text = map.mapped();
    if (text.starts_with('[')) {
      pin_domain(request, text);
    } else {
      pin_list(request, text.find_first_of("0123456789") == 0 ? text : ":map=" + text);
    }
  }
  for (const auto& [key, apply] : {std::pair("domain", &pin_domain), std::pair("order", &pin_order),
                                   std::pair("cell", &pin_cell), std::pair("pin", &pin_switch)}) {
    if (const auto property = properties.extract(key)) apply(request, property.mapped());
  }
  if (properties.empty()) return;
  fail(kUnsupported, "{} is not supported; use pin, cell, map, domain or order",
       in_quotes(properties.begin()->first));
}

}  // namespace

void adopt_own_binding(Request& request) {
  const Settings& settings = request.line.settings;
  Pinning& pinning = request.pinning() = {};
  pinning.units_each = settings.cpus_per_rank.value_or(0);
  request.asks_for_width = settings.cpus_per_rank.has_value();
  request.asks_for_no_binding = settings.bind_to == Binding::kNone;
  switch (settings.bind_to) {
    case Binding::kAuto: break;
    case Binding::kNone: pinning.is_bound = false; break;
    case Binding::kHwthread: bind_to_part(request, Part::kHwthread); break;
    case Binding::kCore: bind_to_part(request, Part::kCore); break;
    case Binding::kNuma: bind_to_part(request, Part::kNuma); break;
    case Binding::kPackage: bind_to_part(request, Part::kPackage); break;
  }
}

void bind_to(Request& request, Value value) {
  const std::vector<std::string> words = policy_words(value);
  const std::string& what = words.front();
  Pinning& pinning = request.pinning();
  request.asks_for_no_binding = false;
  if (what.find('=') != std::string::npos) return intel_binding(request, value);
  if (what == "user") {
    // "user:0+2,1+3"
    std::string lists = value.substr(value.find(':') + 1);
    for (char& c : lists) c = c == ',' ? ':' : c == '+' ? ',' : c;
    return bind_to_lists(request, lists, ':', false);
  }
  if (what == "none") {
    unbind(request);
  } else if (what == "rr") {
    bind_to_part(request, Part::kHwthread);
    take_in_kernel_order(pinning);
  } else if (part_named(what) || what == "auto" || what == "cpu-list" || what == "cpulist") {
    bind_to_part(request, part_named(what));
    // Hydra's ranks take the parts in order, where ours spread out.
    const bool is_hydras = request.family == Family::kHydra || request.name == "HYDRA_BINDING";
    if (is_hydras && !pinning.map_by) pinning.map_by = Part::kHost;
  } else if (!what.empty()) {
    const std::array<std::string, 5> usual{"none", "hwthread", "core", "numa", "package"};
    fail(kUnsupported,
         "{} is not supported; use auto, none, hwthread, core, l1cache, l2cache, l3cache, numa, "
         "package or user:LIST{}",
         in_quotes(what), suggestion(what, usual));
  }
  for (const std::string& word : std::span(words).subspan(1)) apply_bind_modifier(request, word);
}

void cpus_per_rank(Request& request, Value value) {
  bind_anew(request).units_each = parse_count(value, "CPUs");
  request.asks_for_width |= request.name.starts_with('-');
}

void hardware_threads(Request& request, Value /*value*/) {
  Pinning& pinning = request.pinning();
  pinning.unit = Part::kHwthread;
  if (!pinning.bind_to && pinning.map_by <= Part::kHost) pinning.bind_to = Part::kHwthread;
}

void cpu_set(Request& request, Value value) {
  request.pinning().is_inherited = false;
  request.pinning().within = CpuList::parse(value, CpuList::Numbers::kLogical);
}

void depth(Request& request, Value value) {
  Pinning& pinning = request.pinning();
  if (pinning.is_inherited) bind_anew(request);
  // --cpu-bind none or list wins, wherever it stands.
  pinning.size = Pinning::Size::kExact;
  pinning.units_each = parse_count(value, "CPUs");
  if (pinning.bind_to.value_or(Part::kHwthread) == Part::kHwthread) take_in_kernel_order(pinning);
}

void cray_binding(Request& request, Value value) {
  std::string text = to_lower(trim(value));
  for (const std::string_view prefix : {"verbose,", "verbose:"}) {
    if (!text.starts_with(prefix)) continue;
    request.choose("report-bindings", "on");
    text.erase(0, prefix.size());
  }
  if (text.starts_with("list:") || text.starts_with("mask:")) {
    const bool are_masks = text.starts_with("mask:");
    if (are_masks) std::ranges::replace(text, ',', ':');
    return bind_to_lists(request, text.substr(5), ':', are_masks);
  }
  if (text == "verbose") return request.choose("report-bindings", "on");
  if (text == "none") return unbind(request);
  if (text != "depth" && !part_named(text)) {
    fail(kUnsupported,
         "{} is not supported; use none, depth, thread, core, numa, socket, list:... or mask:...",
         in_quotes(value));
  }
  bind_to_part(request, part_named(text).value_or(Part::kHwthread));
  Pinning& pinning = request.pinning();
  pinning.map_by = Part::kHost;
  pinning.unit = Part::kCore;
  pinning.order = Pinning::Order::kNeighbours;
  if (pinning.bind_to == Part::kHwthread) take_in_kernel_order(pinning);
}

void memory_binding(Request& /*request*/, Value value) {
  const std::string policy = to_lower(trim(value));
  if (policy == "none" || policy == "firsttouch" || policy == "localalloc") return;
  fail(kUnsupported, "RailMPI sets no memory policy; run the program under numactl");
}

void pin_switch(Request& request, Value value) {
  if (!is_on(value)) request.pinning().is_bound = false;
}

void pin_domain(Request& request, Value value) {
  const std::string_view text = trim(value);
  if (text.starts_with('[') && text.ends_with(']')) {
    return bind_to_lists(request, text.substr(1, text.size() - 2), ',', true);
  }
  const std::vector<std::string> words = policy_words(text);
  const std::string& size = words.front();
  if (words.size() > 2) fail("expected a part, [MASK,...] or SIZE:LAYOUT, not {}", in_quotes(text));
  bind_to_part(request, part_named(size));
  Pinning& pinning = request.pinning();
  pinning.units_each = 0;
  if (pinning.bind_to || size == "auto") return;
  pinning.unit = Part::kHwthread;
  pinning.size = size == "omp" ? Pinning::Size::kOpenMp : Pinning::Size::kAtMost;
  pinning.units_each = size == "omp" ? kMostRanks : parse_count(size, "CPUs");
  if (words.size() == 1) return;
  pinning.order =
      static_cast<Pinning::Order>(parse_choice(words[1], {"compact", "platform", "scatter"}));
  if (pinning.order != Pinning::Order::kNeighbours) pinning.map_by = Part::kHost;
}

void pin_list(Request& request, Value value) {
  if (trim(value).find_first_of("0123456789") == 0) {
    bind_anew(request).lists = CpuList::parse(value, kKernelNumbers).one_by_one();
    return;
  }
  const std::vector<std::string> words = policy_words(value);
  const std::size_t set =
      words.front().empty() ? 1 : parse_choice(words.front(), {"all", "allcores", "allsocks"});
  bind_to_part(request, std::array{Part::kHwthread, Part::kCore, Part::kPackage}[set]);
  for (const std::string& word : std::span(words).subspan(1)) {
    if (!word.starts_with("map=")) {
      fail(kUnsupported, "{} is not supported; use map=bunch, scatter or spread, or list the CPUs",
           in_quotes(word));
    }
    pin_order(request, word.substr(4));
  }
}

void pin_order(Request& request, Value value) {
  const std::string order = to_lower(trim(value));
  parse_choice(order, {"bunch", "spread", "scatter", "compact", "range", "hybrid"});
  Pinning& pinning = request.pinning();
  if (order == "scatter") {
    pinning.rank_by = Part::kPackage;
    const bool has_size = pinning.bind_to || pinning.units_each != 0;
    if (has_size && !pinning.map_by) pinning.map_by = Part::kPackage;
  }
  if (order == "compact" || order == "range") pinning.map_by = Part::kHost;
}

void pin_cell(Request& request, Value value) {
  const Part cell = parse_choice(value, {"unit", "core"}) == 0 ? Part::kHwthread : Part::kCore;
  Pinning& pinning = request.pinning();
  pinning.unit = cell;
  if (pinning.bind_to >= Part::kCore && request.environment.get("I_MPI_PIN_DOMAIN").empty()) {
    pinning.bind_to = cell;
  }
}

void pin_exclusions(Request& request, Value value) {
  request.pinning().is_inherited = false;
  request.pinning().without = CpuList::parse(value, kKernelNumbers);
}

void mvapich_mapping(Request& request, Value value) { bind_to_lists(request, value, ':', false); }

void mvapich_level(Request& request, Value value) {
  const std::optional<Part> part = part_named(to_lower(trim(value)));
  if (!part) fail("expected core, socket or numanode, not {}", in_quotes(value));
  bind_to_part(request, part);
}

void mvapich_threads(Request& request, Value value) {
  Pinning& pinning = bind_anew(request);
  pinning.size = Pinning::Size::kAtMost;
  pinning.units_each = parse_count(value, "CPUs");
}

}  // namespace railmpi::launcher::effect
