#include "launcher/ledger.hpp"

namespace railmpi::launcher {

void Ledger::count_ranks(const bootstrap::Roster& roster) {
  ranks_ += roster.rank_count();
  enter_hosts(roster);
}

void Ledger::enter_job(std::uint32_t number, const bootstrap::Roster& roster) {
  hosts_of_job_[number] = enter_hosts(roster);
}

std::vector<int> Ledger::enter_hosts(const bootstrap::Roster& roster) {
  std::vector<int> numbers;
  for (const std::string& name : roster.host_names()) numbers.push_back(number_of(name));
  return numbers;
}

int Ledger::number_of(const std::string& host) {
  const auto [entry, is_new] = host_numbers_.try_emplace(host, host_names_.size());
  if (is_new) host_names_.push_back(host);
  return entry->second;
}

void Ledger::add(std::uint32_t number, ByteView packed_report) {
  report_.add_packed(packed_report, [&](int host, const std::string& name) {
    if (!name.empty()) return number_of(name);
    const std::vector<int>& hosts = hosts_of_job_[number];
    if (host < 0 || host >= std::ssize(hosts)) fail("the report names an unknown host, {}", host);
    return hosts[host];
  });
}

}  // namespace railmpi::launcher
