#include "launcher/hosts/allocation.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/hosts/slurm.hpp"

namespace railmpi::launcher {
namespace {

// "a 2 b 4"
std::vector<Host> parse_hosts_with_counts(const std::string& list) {
  const std::vector<std::string_view> words = split_words(list);
  if (words.size() % 2 != 0) fail("it is not a list of hosts, each with its number of slots");
  std::vector<Host> hosts;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    hosts.push_back(parse_host(fmt::format("{} slots={}", words[i], words[i + 1])));
  }
  return hosts;
}

// "a a b"
std::vector<Host> parse_host_of_each_slot(const std::string& list) {
  std::vector<Host> hosts;
  for (const std::string_view word : split_words(list)) hosts.push_back(parse_host(word));
  return hosts;
}

struct BatchList {
  const char* variable;
  std::vector<Host> (*read)(const std::string& value);
};

// PBS and Torque, LSF, and Grid Engine. The first that is set counts.
constexpr auto kBatchLists = std::to_array<BatchList>({
    {"PBS_NODEFILE", read_hostfile},
    {"LSB_MCPU_HOSTS", parse_hosts_with_counts},
    {"LSB_DJOB_HOSTFILE", read_hostfile},
    {"LSB_DJOB_RANKFILE", read_hostfile},
    {"LSB_HOSTS", parse_host_of_each_slot},
    {"PE_HOSTFILE", read_hostfile},
});

std::vector<Host> hosts_named_by(std::string_view variable, const auto& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("cannot take the hosts from {}: {}", variable, error.what());
  }
}

std::vector<Host> batch_hosts(const Environment& environment) {
  for (const BatchList& list : kBatchLists) {
    const std::string value(trim(environment.get(list.variable)));
    if (!value.empty()) return hosts_named_by(list.variable, [&] { return list.read(value); });
  }
  return {};
}

std::string_view first_label(std::string_view name) { return name.substr(0, name.find('.')); }

// Such lists often give this host with a domain where it knows itself without, or the reverse, and
// it may have no ssh server. A batch script runs on one of its hosts, so there any domain will do.
std::string own_node_among(std::span<const Host> hosts, const std::string& own, bool is_batch_job) {
  std::set<std::string> candidates;
  for (const Host& host : hosts) {
    if (host.name == own) return own;
    if (is_batch_job ? first_label(host.name) == first_label(own)
                     : host.name.starts_with(own + '.') || own.starts_with(host.name + '.')) {
      candidates.insert(host.name);
    }
  }
  return candidates.size() == 1 ? *candidates.begin() : "";
}

}  // namespace

Allocation read_allocation(const Environment& environment, std::string_view own_name,
                           bool needs_hosts, bool by_srun, const DefaultHostfile& file) {
  Allocation allocation;
  allocation.slurm_nodes = read_slurm_nodes(environment, by_srun);
  const bool in_slurm = !allocation.slurm_nodes.empty();
  if (needs_hosts) allocation.hosts = in_slurm ? allocation.slurm_nodes : batch_hosts(environment);
  // A site's default must not put ranks outside the batch job's nodes.
  const bool is_batch_job = !allocation.hosts.empty();
  if (needs_hosts && !is_batch_job && !file.path.empty()) {
    allocation.hosts =
        hosts_named_by(file.variable, [&] { return read_hostfile_with_slots(file.path, 0); });
  }
  allocation.own_node = in_slurm
                            ? to_lower(environment.get("SLURMD_NODENAME"))
                            : own_node_among(allocation.hosts, to_lower(own_name), is_batch_job);
  return allocation;
}

void spell_as_batch_system(std::span<Host> hosts, const Environment& environment) {
  std::vector<Host> listed;
  try {
    listed = batch_hosts(environment);
  } catch (const Error&) {
    // The user has named the hosts, so the list is not needed.
    return;
  }
  std::map<std::string_view, std::set<std::string_view>> spellings;
  for (const Host& host : listed) spellings[first_label(host.name)].insert(host.spelling);
  for (Host& host : hosts) {
    const auto found = spellings.find(first_label(host.name));
    if (found == spellings.end() || found->second.size() != 1 || Address::parse(host.name))
      continue;
    host.spelling = *found->second.begin();
  }
}

}  // namespace railmpi::launcher
