#include "launcher/agent/rank_commands.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/system/elf_file.hpp"
#include "base/text.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "bootstrap/table.hpp"
#include "bootstrap/this_host.hpp"
#include "launcher/agent/rank_variables.hpp"
#include "launcher/loader/loader.hpp"

namespace railmpi::launcher {
namespace {

bool can_enter(const std::string& directory) {
  return !directory.empty() && access((directory + "/.").c_str(), X_OK) == 0;
}

}  // namespace

RankCommands::RankCommands(const Launch& launch, int host, SendEvent send)
    : launch_(launch),
      send_(std::move(send)),
      host_(host),
      host_name_(bootstrap::Roster(launch.roster).host_name(host)),
      job_size_(bootstrap::Roster(launch.roster).rank_count()),
      ranks_(bootstrap::Roster(launch.roster).ranks_on(host)) {
  for (const int rank : ranks_) {
    const int app = launch.app_of(rank);
    if (!programs_.contains(app)) programs_.emplace(app, prepare(launch.apps[app]));
  }
  bind();
}

Command RankCommands::command(std::size_t local_rank, std::string_view ticket) const {
  const int rank = ranks_[local_rank];
  const int app = launch_.app_of(rank);
  const Program& program = programs_.at(app);
  Environment environment = program.environment;
  set_rank_variables(environment, {rank, job_size_, static_cast<int>(local_rank),
                                   static_cast<int>(ranks_.size()), host_});
  environment.set(bootstrap::kAgentVariable, ticket);

  Command command;
  command.path = program.path;
  command.arguments = launch_.apps[app].command;
  command.environment = environment.assignments();
  command.directory = program.directory;
  command.cpus = bindings_.cpus_of_rank[local_rank];
  return command;
}

RankCommands::Program RankCommands::prepare(const App& app) const {
  Program program{{}, choose_directory(app), Environment::of_this_process()};
  program.environment.set_all(launch_.variables);
  remove_outer_rank_variables(program.environment);
  if (!program.directory.empty()) program.environment.set("PWD", program.directory);
  program.environment.set_all(app.variables);

  // `mpiexec a.out` and `mpiexec --wdir results ./a.out` both mean what they seem to.
  const std::string& name = app.command.front();
  const std::string search_path = fmt::format("{}:.", program.environment.search_path());
  auto path = app.search_path.empty() ? std::nullopt
                                      : find_program(name, app.search_path, launch_.directory);
  if (!path) path = find_program(name, search_path, program.directory);
  if (!path) path = find_program(name, ".", launch_.directory);
  if (!path) {
    throw SpawnError(
        fmt::format("cannot run {}: {}", in_quotes(name),
                    name.find('/') == std::string::npos ? "not found in PATH" : errno_text(ENOENT)),
        ENOENT);
  }
  program.path = *path;
  redirect_libraries(program.environment, program.path);
  program.is_wrapper =
      std::ranges::none_of(needed_libraries(program.path),
                           [](const std::string& each) { return each.starts_with("libmpi"); });
  // Open MPI speaks no PMI-1, and without a PMIx server each rank would be a job of its own. It
  // does stop at a component that it cannot find, and prints its name.
  if (program.is_wrapper && job_size_ > 1) {
    program.environment.set(bootstrap::kOpenMpiStopVariable,
                            "RailMPI's mpiexec cannot start Open MPI itself; to run on RailMPI the "
                            "program needs LD_AUDIT and RailMPI's lib folder at the same path");
  }
  return program;
}

std::string RankCommands::choose_directory(const App& app) const {
  if (!app.directory.empty()) {
    if (!can_enter(app.directory)) {
      fail_errno("cannot enter {} {}", launch_.spawned ? "wdir" : "--wdir",
                 in_quotes(app.directory));
    }
    return app.directory;
  }
  if (can_enter(launch_.directory)) return launch_.directory;
  std::error_code ignored;
  std::string ours = std::filesystem::current_path(ignored);
  if (ours != launch_.directory) {
    notify("directory",
           fmt::format("{} has no directory {}, so its ranks start in {}; --wdir chooses another",
                       host_name_, in_quotes(launch_.directory), in_quotes(ours)));
  }
  return ours;
}

void RankCommands::bind() {
  const std::vector<int> allowed = bootstrap::allowed_cpus();
  const bool automatic = launch_.bind_to == Binding::kAuto && launch_.cpus_per_rank == 0;
  // Reading the topology is the slowest step of a small job, so it is left out where it cannot
  // matter.
  if (launch_.bind_to == Binding::kNone || (automatic && ranks_.size() > allowed.size())) {
    bindings_.cpus_of_rank.resize(ranks_.size());
  } else if (automatic && ranks_.size() == 1) {
    bindings_.cpus_of_rank = {allowed};
  } else {
    bindings_ = plan_bindings(usable_cpus(), static_cast<int>(ranks_.size()), launch_.bind_to,
                              launch_.cpus_per_rank);
  }
  if (bindings_.overlapping) {
    notify("overlap", fmt::format("{} has too few CPUs to give {} ranks {} each, so they share",
                                  host_name_, ranks_.size(), launch_.cpus_per_rank));
  }
  for (std::size_t i = 0; launch_.report_bindings && i < ranks_.size(); ++i) {
    const std::vector<int>& cpus = bindings_.cpus_of_rank[i];
    notify("", fmt::format("rank {} on {} is {} CPUs {}", ranks_[i], host_name_,
                           cpus.empty() ? "unbound, on" : "bound to",
                           ranges_text(cpus.empty() ? allowed : cpus)));
  }
}

void RankCommands::notify(std::string_view code, std::string_view line) const {
  send_(Event::kNotice, ByteWriter().put_text(code).put_text(line).view());
}

}  // namespace railmpi::launcher
