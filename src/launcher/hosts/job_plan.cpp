#include "launcher/hosts/job_plan.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "bootstrap/this_host.hpp"
#include "launcher/environment.hpp"
#include "launcher/hosts/binding.hpp"
#include "launcher/job/agent_process.hpp"

namespace railmpi::launcher {
namespace {

int slots_of_this_host(const Settings& settings) {
  const std::vector<Cpu> cpus = usable_cpus();
  const int units =
      settings.bind_to == Binding::kHwthread ? static_cast<int>(cpus.size()) : count_cores(cpus);
  return std::max(units / settings.cpus_per_rank.value_or(1), 1);
}

int parts_of_this_host(Part part) {
  std::set<int> parts;
  for (const Cpu& cpu : usable_cpus()) {
    switch (part) {
      case Part::kHost: return 1;
      case Part::kPackage: parts.insert(cpu.package); break;
      case Part::kNuma: parts.insert(cpu.numa); break;
      case Part::kCore: parts.insert(cpu.core); break;
      case Part::kHwthread: parts.insert(cpu.id); break;
    }
  }
  return static_cast<int>(parts.size());
}

std::string user_name() {
  const passwd* entry = getpwuid(getuid());
  return entry == nullptr ? "" : entry->pw_name;
}

// By the name that the user knows it under: an automounter's real path may exist on no other host.
std::string current_directory() {
  const Owned<char, std::free> name(get_current_dir_name());
  return name ? name.get() : "";
}

// What stands before the first program holds for the others too, unless they say otherwise.
App make_app(const Segment& segment, const Segment& first, int ranks, const std::string& here) {
  App app{ranks, segment.command, first.variables, {}};
  for (const auto* more : {&segment.variables, &segment.own_variables}) {
    app.variables.insert(app.variables.end(), more->begin(), more->end());
  }
  const std::string& directory = segment.directory.empty() ? first.directory : segment.directory;
  if (!directory.empty()) app.directory = std::filesystem::path(here) / directory;
  return app;
}

Launch make_launch(const CommandLine& line, const Layout& layout, Environment environment) {
  Launch launch;
  launch.job = static_cast<std::uint32_t>(random_number());
  launch.secret = Secret::random();
  launch.universe_size = layout.universe_size;
  launch.several_hosts = layout.pool.size() > 1;
  launch.roster = pack_roster(layout);

  // srun passes these on itself, unless Slurm has better ones for the node.
  const auto by_srun = [](const Host& host) { return host.slurm.has_value(); };
  if (environment.has_scheduled_gpus() || std::ranges::any_of(layout.pool, by_srun)) {
    environment.remove_gpu_lists();
  }
  environment.remove_host_variables();
  environment.set_all(line.rank_variables);
  launch.variables = environment.assignments();
  launch.directory = current_directory();
  for (std::size_t i = 0; i < line.segments.size(); ++i) {
    launch.apps.push_back(make_app(line.segments[i], line.segments.front(),
                                   layout.ranks_of_segment[i], launch.directory));
  }
  launch.bind_to = line.settings.bind_to;
  launch.cpus_per_rank = line.settings.cpus_per_rank.value_or(0);
  launch.report_bindings = line.settings.report_bindings;
  return launch;
}

}  // namespace

JobPlan plan_job(const CommandLine& line) {
  const Environment environment = Environment::of_this_process();
  const std::string name = bootstrap::this_host_name();
  // Whoever names a command to reach the hosts means it.
  const bool has_own_ssh = line.settings.ssh != Settings().ssh;
  const RemoteChoice choice{
      line.launcher,
      ssh_command(has_own_ssh ? line.settings.ssh
                              : fmt::format("ssh {}", ssh_options_in(environment))),
      has_own_ssh};
  const ThisHost this_host{name, [&] { return slots_of_this_host(line.settings); }, user_name,
                           parts_of_this_host,
                           read_allocation(environment, name, line.segments.front().hosts.empty(),
                                           choice.allows_srun())};
  Layout layout = lay_out(line.segments, this_host);
  Launch launch = make_launch(line, layout, environment);
  RemoteCommand command = choose_remote_command(
      environment, choice, layout.hosts.size() > (layout.local_host ? 1U : 0U));
  if (command.kind > RemoteCommand::Kind::kFork) {
    for (auto* hosts : {&layout.hosts, &layout.pool}) spell_as_batch_system(*hosts, environment);
  }
  return {line.settings, std::move(layout), std::move(launch), std::move(command)};
}

}  // namespace railmpi::launcher
