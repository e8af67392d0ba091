// All that is settled about a job before any process starts.
#pragma once

#include "launcher/hosts/layout.hpp"
#include "launcher/hosts/remote_command.hpp"
#include "launcher/protocol.hpp"

namespace railmpi::launcher {

struct JobPlan {
  Settings settings;
  Layout layout;
  Launch launch;
  RemoteCommand remote_command;
  OutputChoices output{};
  bool outlives_failures = false;
};

JobPlan plan_job(const CommandLine& line);

}  // namespace railmpi::launcher
