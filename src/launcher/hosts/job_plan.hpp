// All that is settled about a job before any process starts.
#pragma once

#include "launcher/hosts/layout.hpp"
#include "launcher/protocol.hpp"

namespace railmpi::launcher {

struct JobPlan {
  Settings settings;
  Layout layout;
  Launch launch;
  std::vector<std::string> ssh;
};

JobPlan plan_job(const CommandLine& line);

}  // namespace railmpi::launcher
