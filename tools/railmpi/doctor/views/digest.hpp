// A checkup as people read it, whether on a terminal or on a page. All its text is printable.
#pragma once

#include "base/table.hpp"
#include "railmpi/doctor/review/review.hpp"

namespace railmpi::cli::doctor {

// Findings that one fix mends.
struct Complaint {
  fabric::Severity severity = fabric::Severity::kNote;
  std::string code;
  std::vector<std::string> messages;
  std::string cause;
  std::string fix;
  // Each with the hosts that need it.
  std::map<std::string, std::vector<std::string>> commands;
};

// What passes from one host to another.
struct Cell {
  // "12.4", "12.4 slow", "12.4 + dead", "dead"
  std::string text() const;

  // Over all rails that work.
  double gbps = 0;
  Health worst = Health::kUntested;
  bool tcp = false;
};

struct Digest {
  Digest(const Checkup& checkup, const std::vector<Advice>& advice);

  bool healthy = true;
  std::string verdict;
  // What was tested.
  std::string coverage;
  std::vector<Complaint> complaints;
  std::vector<std::string> host_names;
  // From, and to. Only the pairs that were tested.
  std::map<HostPair, Cell> cells;
  // Each begins with its heading. The paths follow in the checkup's order.
  std::vector<TableRow> host_rows;
  std::vector<TableRow> path_rows;
};

}  // namespace railmpi::cli::doctor
