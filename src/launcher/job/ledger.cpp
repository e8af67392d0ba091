#include "launcher/job/ledger.hpp"

namespace railmpi::launcher {

void Ledger::count_ranks(const bootstrap::Roster& roster) {
  ranks_ += roster.rank_count();
  for (const std::string& host : roster.host_names()) number_of(host);
}

int Ledger::number_of(const std::string& host) {
  const auto [entry, is_new] = host_numbers_.try_emplace(host, host_names_.size());
  if (is_new) host_names_.push_back(host);
  return entry->second;
}

void Ledger::add(const bootstrap::Roster& roster, ByteView packed_report) {
  report_.add_packed(packed_report, [&](int host, const std::string& name) {
    if (!name.empty()) return number_of(name);
    if (host < 0 || host >= roster.host_count()) fail("the report names an unknown host, {}", host);
    return number_of(std::string(roster.host_name(host)));
  });
}

}  // namespace railmpi::launcher
