#include "railmpi/infiniband/paths.hpp"

#include <nlohmann/json.hpp>
#include <thread>

#include "base/identity.hpp"
#include "base/log.hpp"
#include "base/system/system_loop.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "fabric/path_records/host/cache_files.hpp"
#include "launcher/signals.hpp"
#include "railmpi/findings.hpp"
#include "railmpi/infiniband/path_server.hpp"
#include "railmpi/infiniband/path_service.hpp"

namespace railmpi::cli {
namespace {

namespace paths = fabric::paths;

constexpr Option kSocketOption{"--socket", "PATH",
                               "Listen here, not at ibacm's two places in /run."};

// Prints {"name": [rows]}, or a table with the rows' fields as its columns.
void print_rows(const Invocation& given, std::string_view name, const Json& rows) {
  if (given.has(kJsonOption.flag)) return print(json_text({{name, rows}}) + '\n');
  std::vector<TableRow> table(1);
  for (const Json& row : rows) {
    if (row.contains("error")) continue;
    table.front().clear();
    table.emplace_back();
    for (const auto& [field, value] : row.items()) {
      table.front().push_back(field);
      table.back().push_back(
          printable(value.is_string() ? value.get<std::string>() : value.dump()));
    }
  }
  if (table.size() > 1) print(tabulate(table));
  if (rows.empty()) print("Nothing is cached.\n");
}

Json path_json(const Address& dgid, const paths::Record& record) {
  return {{"dgid", dgid.to_gid_string()},
          {"dlid", record.dlid()},
          {"sl", record.sl()},
          {"mtu", record.mtu()}};
}

Address parse_gid(std::string_view text) {
  const std::optional<Address> gid = Address::parse(trim(text));
  if (!gid || gid->is_ipv4() || gid->low() == 0 || gid->bytes[0] == 0xff) {
    fail("{} is not the GID of an InfiniBand port, such as fe80::2:c903:a1:b2c3", in_quotes(text));
  }
  return *gid;
}

std::uint16_t chosen_pkey(const fabric::LocalPort& port, const std::optional<int>& partition) {
  if (!partition) return default_pkey(port);
  const std::optional<std::uint16_t> pkey = port.pkey_for(*partition);
  if (!pkey) fail("{} is not in the partition {:#06x}", port.name(), *partition);
  return *pkey;
}

int run_resolve(const Invocation& given) {
  if (given.operands.empty()) fail("name at least one GID, as in `railmpi paths resolve GID...`");
  std::vector<Address> gids;
  for (const std::string& operand : given.operands) gids.push_back(parse_gid(operand));
  const Settings& settings = given.settings;
  const fabric::LocalPort port = fabric::infiniband_ports(settings.path.devices).front();
  if (port.state != fabric::PortState::kActive) {
    throw fabric::OutOfReach(port.state == fabric::PortState::kInit
                                 ? fabric::Cause::kNoSubnetManager
                                 : fabric::Cause::kPortDown,
                             port.name() + " is not active");
  }
  paths::Key key;
  key.pkey = chosen_pkey(port, settings.path.pkey);
  key.traffic_class = settings.path.traffic_class.value_or(0);

  SystemLoop loop;
  paths::Finder finder(loop, port, open_storage_or_warn(settings, port), paths::open_administrator,
                       {.paths = static_cast<int>(gids.size()), .timeout = settings.path_timeout},
                       random_number());
  std::map<std::size_t, paths::Answer> answers;
  for (std::size_t i = 0; i < gids.size(); ++i) {
    key.dgid = gids[i];
    finder.find({key}, [&answers, i](const paths::Answer& answer) { answers[i] = answer; });
  }
  while (answers.size() < gids.size()) loop.dispatch(kForever);

  Json rows = Json::array();
  int status = 0;
  for (const auto& [i, answer] : answers) {
    if (answer.outcome == paths::Outcome::kFound) {
      rows.emplace_back(path_json(gids[i], answer.record))["source"] =
          answer.from_cache ? "cache" : "sa";
      continue;
    }
    const std::string reason = finder.explain(answer.outcome);
    rows.push_back({{"dgid", gids[i].to_gid_string()}, {"error", reason}});
    log_line(printable(fmt::format("no path to {}: {}", gids[i].to_gid_string(), reason)));
    status = kFoundFault;
  }
  print_rows(given, "paths", rows);
  return status;
}

// A cache can be looked at on a host whose adapter has gone.
std::vector<fabric::LocalPort> ports_if_any(const Settings& settings) {
  try {
    return fabric::infiniband_ports(settings.path.devices);
  } catch (const fabric::OutOfReach&) {
    return {};
  }
}

// Each of this user's caches, or those of the devices that were named.
void visit_caches(const Settings& settings, const std::function<void(paths::CacheVisit&)>& visit) {
  const std::vector<fabric::LocalPort> ports = ports_if_any(settings);
  for (const Address& source : paths::cached_sources(settings.path_cache)) {
    const auto port = std::ranges::find(ports, source, &fabric::LocalPort::gid);
    if (port == ports.end() && !settings.path.devices.empty()) continue;
    const auto storage = paths::open_shared_storage(settings.path_cache, source);
    const auto now = std::chrono::steady_clock::now;
    for (const Instant limit = now() + paths::kLockPatience;
         !storage->try_lock() && now() < limit;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    paths::CacheVisit cache(*storage, source, now());
    if (port != ports.end()) cache.compare_with(*port);
    visit(cache);
  }
}

std::vector<paths::Entry> paths_in(const paths::CacheVisit& cache) {
  std::vector<paths::Entry> entries = cache.entries();
  std::erase_if(entries, [](const auto& entry) { return entry.outcome != paths::Outcome::kFound; });
  std::ranges::sort(entries, {}, [](const paths::Entry& entry) {
    return std::tuple(entry.record.dgid(), entry.key.pkey, entry.key.traffic_class);
  });
  return entries;
}

int run_list(const Invocation& given) {
  Json rows = Json::array();
  visit_caches(given.settings, [&](paths::CacheVisit& cache) {
    for (const paths::Entry& entry : paths_in(cache)) {
      Json& row = rows.emplace_back(path_json(entry.record.dgid(), entry.record));
      row["sgid"] = cache.header().source.to_gid_string();
      row["pkey"] = fmt::format("{:#06x}", entry.key.pkey);
      row["traffic_class"] = entry.key.traffic_class;
      row["age_seconds"] = (cache.now() - entry.time) / std::chrono::seconds(1);
    }
  });
  print_rows(given, "paths", rows);
  return 0;
}

int run_stats(const Invocation& given) {
  Json rows = Json::array();
  visit_caches(given.settings, [&](paths::CacheVisit& cache) {
    const paths::CacheHeader& header = cache.header();
    rows.push_back({{"sgid", header.source.to_gid_string()},
                    {"paths", paths_in(cache).size()},
                    {"hits", header.counts.hits},
                    {"queries", header.counts.queries},
                    {"unanswered", header.counts.unanswered},
                    {"failures", header.counts.failures},
                    {"flushes", header.counts.flushes},
                    {"file", paths::cache_path(given.settings.path_cache, header.source)}});
  });
  print_rows(given, "caches", rows);
  return 0;
}

int run_flush(const Invocation& given) {
  std::size_t count = 0;
  visit_caches(given.settings, [&](paths::CacheVisit& cache) {
    count += paths_in(cache).size();
    cache.flush();
  });
  print(given.has(kJsonOption.flag)
            ? json_text({{"flushed", count}}) + '\n'
            : fmt::format("Dropped {} path{}.\n", count, count == 1 ? "" : "s"));
  return 0;
}

int run_serve(const Invocation& given) {
  launcher::hold_signals();
  SystemLoop loop;
  bool is_ending = false;
  const launcher::SignalReader signals(
      loop, [&](int number) { is_ending |= launcher::is_ending_signal(number); });
  // The first is librdmacm's, and the second ib_acme's.
  std::vector<std::string> places{"/run/ibacm.sock", "/run/ibacm-unix.sock"};
  if (given.has(kSocketOption.flag)) places = given.values.at(kSocketOption.flag);
  PathService service(loop, given.settings);
  const PathServer server(loop, service, places, given.settings.path_timeout);
  log_line(printable("serving paths at " + join(places, " and ")));
  while (!is_ending) loop.dispatch(kForever);
  return 0;
}

Command paths_subcommand(std::string_view name, std::string_view summary,
                         int (*run)(const Invocation&), const Option& option = kJsonOption,
                         std::string_view operands = {}) {
  return {.name = name,
          .summary = summary,
          .options = {option},
          .operands = operands,
          .takes_settings = true,
          .run = run};
}

}  // namespace

Command paths_command() {
  return {
      .name = "paths",
      .summary = "Look up InfiniBand path records, and manage this host's cache of them.",
      .subcommands = {
          paths_subcommand("resolve", "Show the path to each GID.", run_resolve, kJsonOption,
                           "GID..."),
          paths_subcommand("list", "Show the paths that are cached.", run_list),
          paths_subcommand("stats", "Show how often the cache has helped.", run_stats),
          paths_subcommand("flush", "Empty the cache.", run_flush),
          paths_subcommand("serve", "Answer librdmacm's programs from the cache, in ibacm's place.",
                           run_serve, kSocketOption),
      }};
}

}  // namespace railmpi::cli
