#pragma once

#include <map>
#include <string>
#include <vector>

#include "bootstrap/table.hpp"
#include "inspect/report.hpp"

namespace railmpi::launcher {

// Adds up the reports of all jobs, each of which numbers its hosts in its own way.
class Ledger {
 public:
  void count_ranks(const bootstrap::Roster& roster);
  void add(const bootstrap::Roster& roster, ByteView packed_report);

  bool has_entries() const { return report_.ranks_counted() > 0; }
  const inspect::Report& report() const { return report_; }
  const std::vector<std::string>& host_names() const { return host_names_; }
  std::string table() const { return report_.table(host_names_, ranks_); }
  void write_to(const ResultFile& file) const { report_.write_to(file, host_names_, ranks_); }

 private:
  int number_of(const std::string& host);

  inspect::Report report_;
  int ranks_ = 0;
  std::vector<std::string> host_names_;
  std::map<std::string, int> host_numbers_;
};

}  // namespace railmpi::launcher
