#include "launcher/agent/rank_commands.hpp"

#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/system/elf_file.hpp"
#include "base/text.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "bootstrap/table.hpp"
#include "bootstrap/this_host.hpp"
#include "launcher/agent/rank_variables.hpp"
#include "launcher/hosts/binding.hpp"
#include "launcher/loader/loader.hpp"

namespace railmpi::launcher {
namespace {

bool can_enter(const std::string& directory) {
  return !directory.empty() && access((directory + "/.").c_str(), X_OK) == 0;
}

// As a value for --tcp-interface.
std::string addresses_of_name(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found)) {
    fail("cannot find the address of ifhn={}: {}", printable(name), gai_strerror(error));
  }
  const Owned<addrinfo, freeaddrinfo> owner(found);
  std::vector<std::string> subnets;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    subnets.push_back(fmt::format("{}/{}", split(text.data(), '%').front(),
                                  each->ai_family == AF_INET ? 32 : 128));
  }
  return join(subnets, ",");
}

// Without a number in OMP_NUM_THREADS, a rank gets all the CPUs.
Pinning with_thread_count(Pinning pinning, const Environment& environment) {
  if (pinning.size != Pinning::Size::kOpenMp) return pinning;
  const std::string_view outermost = trim(split(environment.get("OMP_NUM_THREADS"), ',').front());
  pinning.units_each = static_cast<int>(parse_integer(outermost, 1, INT_MAX).value_or(INT_MAX));
  return pinning;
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
  launch.rank_cpus.list_of_rank.empty() ? bind() : bind_as_rank_file_says();
  report_cpus();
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
  command.cpus = cpus_of_rank_[local_rank];
  return command;
}

RankCommands::Program RankCommands::prepare(const App& app) const {
  Program program{{}, choose_directory(app), Environment::of_this_process()};
  for (const std::string& assignment : launch_.variables) {
    if (app.forwarding.passes(assignment)) program.environment.set_all({&assignment, 1});
  }
  remove_outer_rank_variables(program.environment);
  if (!program.directory.empty()) program.environment.set("PWD", program.directory);
  // Without it, PETSc's configure takes us for Open MPI's launcher, and refuses MPICH's mpi.h.
  if (launch_.poses_as_hydra)
    program.environment.set("MPIR_CVAR_CH3_INTERFACE_HOSTNAME", host_name_);
  program.environment.set_all(app.variables);
  if (host_ < std::ssize(launch_.interface_hosts) && !launch_.interface_hosts[host_].empty()) {
    program.environment.set("RAILMPI_TCP_INTERFACE",
                            addresses_of_name(launch_.interface_hosts[host_]));
  }
  program.pinning = with_thread_count(app.pinning, program.environment);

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
  std::vector<const Pinning*> pinnings;
  for (const int rank : ranks_) pinnings.push_back(&programs_.at(launch_.app_of(rank)).pinning);
  const auto all_are = [&](const Pinning& plain) {
    return std::ranges::all_of(pinnings, [&](const Pinning* each) { return *each == plain; });
  };
  Pinning unbound;
  unbound.is_bound = false;
  const std::vector<int> allowed = bootstrap::allowed_cpus();
  // Reading the topology is the slowest step of a small job, so it is left out where it cannot
  // matter.
  if (all_are(unbound) || (all_are({}) && ranks_.size() > allowed.size())) {
    cpus_of_rank_.resize(ranks_.size());
  } else if (all_are({}) && ranks_.size() == 1) {
    cpus_of_rank_ = {allowed};
  } else {
    Bindings bindings = plan_bindings(usable_cpus(), pinnings);
    cpus_of_rank_ = std::move(bindings.cpus_of_rank);
    for (const std::string& warning : bindings.warnings) {
      notify("binding", fmt::format("{} {}", host_name_, warning));
    }
  }
}

void RankCommands::bind_as_rank_file_says() {
  const std::vector<Cpu> cpus = usable_cpus();
  const auto& [lists, list_of_rank] = launch_.rank_cpus;
  for (const int rank : ranks_) {
    const Pinning& pinning = launch_.apps[launch_.app_of(rank)].pinning;
    try {
      cpus_of_rank_.push_back(cpus_in_list(cpus, lists.at(list_of_rank.at(rank)), pinning.unit));
    } catch (const Error& error) {
      fail("cannot bind rank {} as the rank file says: {}", rank, error.what());
    }
  }
}

void RankCommands::report_cpus() const {
  if (launch_.report_topology) {
    for (const std::string& line : describe_parts(usable_cpus())) {
      notify("", fmt::format("{} has {}", host_name_, line));
    }
  }
  for (std::size_t i = 0; launch_.report_bindings && i < ranks_.size(); ++i) {
    const std::vector<int>& cpus = cpus_of_rank_[i];
    notify("", fmt::format("rank {} on {} is {} CPUs {}", ranks_[i], host_name_,
                           cpus.empty() ? "unbound, on" : "bound to",
                           ranges_text(cpus.empty() ? bootstrap::allowed_cpus() : cpus)));
  }
}

void RankCommands::notify(std::string_view code, std::string_view line) const {
  send_(Event::kNotice, ByteWriter().put_text(code).put_text(line).view());
}

}  // namespace railmpi::launcher
