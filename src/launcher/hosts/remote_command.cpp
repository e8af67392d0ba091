#include "launcher/hosts/remote_command.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "bootstrap/question.hpp"
#include "launcher/process.hpp"

namespace railmpi::launcher {
namespace {

using RemoteKind = RemoteCommand::Kind;

struct SchedulersCommand {
  RemoteKind kind;
  std::string_view launcher;
  const char* program;
  std::string_view options;
  // All are set within a job.
  std::string_view variables;
};

// The first that is found counts. Torque has no pbs_tmrsh.
constexpr auto kSchedulersCommands = std::to_array<SchedulersCommand>({
    {RemoteKind::kTmrsh, "pbs", "pbs_tmrsh", "", "PBS_JOBID PBS_ENVIRONMENT"},
    {RemoteKind::kPbsdsh, "pbs", "pbsdsh", "", "PBS_JOBID PBS_ENVIRONMENT"},
    {RemoteKind::kBlaunch, "lsf", "blaunch", "-n", "LSB_JOBID"},
    {RemoteKind::kQrsh, "sge", "qrsh", "-inherit -V", "JOB_ID SGE_ROOT PE_HOSTFILE"},
});

bool is_in_job_of(const SchedulersCommand& command, const Environment& environment) {
  return std::ranges::none_of(split_words(command.variables), [&](std::string_view name) {
    return environment.get(std::string(name)).empty();
  });
}

std::string pbs_folder(const Environment& environment) {
  std::string folder(environment.get("PBS_EXEC"));
  std::ifstream file(std::string(environment.get("PBS_CONF_FILE", "/etc/pbs.conf")));
  constexpr std::string_view kKey = "PBS_EXEC=";
  for (std::string line; folder.empty() && std::getline(file, line);) {
    if (line.starts_with(kKey)) folder = trim(std::string_view(line).substr(kKey.size()));
  }
  return folder;
}

// A job's PATH often lacks the batch system's own folder.
std::optional<std::string> find_schedulers_program(std::string_view launcher, const char* program,
                                                   const Environment& environment) {
  const std::string folder =
      launcher == "pbs" ? pbs_folder(environment) + "/bin"
      : launcher == "lsf"
          ? std::string(environment.get("LSF_BINDIR", "/bin"))
          : fmt::format("{}/bin/{}", environment.get("SGE_ROOT"), environment.get("ARC"));
  return find_program(program, fmt::format("{}:{}", environment.search_path(), folder), ".");
}

RemoteCommand with_options(const SchedulersCommand& command, std::vector<std::string> words) {
  for (const std::string_view option : split_words(command.options)) {
    if (std::ranges::find(words, option) == words.end()) words.emplace_back(option);
  }
  // Other launchers need no input, so sites give them this.
  std::erase(words, "-nostdin");
  return {command.kind, std::move(words)};
}

// pbsdsh numbers the lines of the job's list, in PBS and in Torque alike.
int line_in_node_file(const Host& host) {
  const std::string path(Environment::of_this_process().get("PBS_NODEFILE"));
  const std::vector<Host> lines = read_hostfile(path);
  const auto line = std::ranges::find(lines, host.spelling, &Host::spelling);
  if (line == lines.end()) fail("host {} is not in PBS_NODEFILE", host.name);
  return static_cast<int>(line - lines.begin());
}

}  // namespace

std::vector<std::string> RemoteCommand::words_for(const Host& host) const {
  std::vector<std::string> all = words;
  if (kind == Kind::kPbsdsh) {
    all.insert(all.end(), {"-n", std::to_string(line_in_node_file(host)), "--"});
  } else if (kind != Kind::kFork) {
    if (kind == Kind::kSsh && host.port != 0)
      all.insert(all.end(), {"-p", std::to_string(host.port)});
    all.push_back(host.login());
  }
  return all;
}

void RemoteCommand::put(ByteWriter& writer) const {
  bootstrap::put_texts(writer.put(kind), words);
  bootstrap::put_texts(writer, fallback);
}

RemoteCommand RemoteCommand::get(ByteReader& reader) {
  return {reader.get<Kind>(), bootstrap::get_texts(reader), bootstrap::get_texts(reader)};
}

bool RemoteChoice::allows_srun() const {
  // Slurm itself names the launcher in a job's variables, so a command of the user's counts for
  // more.
  return (launcher.empty() || launcher == "slurm") &&
         (!has_own_command || std::filesystem::path(command.front()).filename() == "srun");
}

RemoteCommand choose_remote_command(const Environment& environment, const RemoteChoice& choice,
                                    bool has_other_hosts) {
  const auto& [launcher, own_command, has_own_command] = choice;
  if (launcher == "fork") return {RemoteKind::kFork, {}};
  const std::string program = std::filesystem::path(own_command.front()).filename();
  const bool in_slurm = !environment.get("SLURM_JOB_ID").empty();
  for (const SchedulersCommand& command : kSchedulersCommands) {
    if (has_own_command && program == command.program) return with_options(command, own_command);
  }
  std::optional<RemoteCommand> missing;
  for (const SchedulersCommand& command : kSchedulersCommands) {
    const bool may_be_used =
        launcher.empty() ? !has_own_command && !in_slurm : launcher == command.launcher;
    if (!may_be_used || !is_in_job_of(command, environment)) continue;
    if (has_own_command) return with_options(command, own_command);
    if (const auto path = find_schedulers_program(command.launcher, command.program, environment)) {
      RemoteCommand found = with_options(command, {*path});
      if (launcher.empty()) found.fallback = own_command;
      return found;
    }
    if (!missing) missing = RemoteCommand{command.kind, {command.program}, own_command};
  }
  // It fails for each host, and so the user hears why ssh is used.
  if (missing && launcher.empty()) return *missing;
  const bool is_at_hand =
      launcher.empty() || launcher == "ssh" || (launcher == "slurm" && in_slurm);
  if (!is_at_hand && has_other_hosts) {
    fail(
        "the launcher {} was asked for, but this is no job of that batch system, or its command is "
        "not on PATH; use -launcher ssh",
        launcher);
  }
  return {RemoteKind::kSsh, own_command};
}

void attach_to_pbs_job(pid_t agent) {
  const char* job = std::getenv("PBS_JOBID");
  if (job == nullptr) return;
  const Environment environment = Environment::of_this_process();
  const auto path = find_schedulers_program("pbs", "pbs_attach", environment);
  if (!path) return;
  const Fd nothing = open_null_device();
  Command command;
  command.path = *path;
  command.arguments = {*path, "-j", job, "-p", std::to_string(agent)};
  command.environment = environment.assignments();
  command.standard_fds = {nothing.get(), nothing.get(), nothing.get()};
  try {
    spawn(command);
  } catch (const SpawnError&) {
    // The job runs as well without.
    return;
  }
}

}  // namespace railmpi::launcher
