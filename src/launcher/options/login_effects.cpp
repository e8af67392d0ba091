// How the other hosts are reached.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "launcher/job/agent_process.hpp"
#include "launcher/options/effects.hpp"
#include "launcher/options/option_file.hpp"
#include "launcher/process.hpp"

namespace railmpi::launcher::effect {
namespace {

// Slurm and sites put these in the variables of every launcher, whether or not srun is to be used.
// Our own srun gets them anyway.
std::string without_slurms_words(std::string text) {
  for (const std::string_view word :
       split_words("--external-launcher --overlap --cpu-bind=none --cpu_bind=none --mpi=none")) {
    if (const std::size_t at = text.find(word); at != std::string::npos)
      text.erase(at, word.size());
  }
  return std::string(trim(text));
}

bool is_in_slurm_job(const Request& request) {
  return !request.environment.get("SLURM_JOB_ID").empty();
}

// Open MPI's "ssh : rsh" is the first of them that exists.
std::string first_that_exists(const Request& request, std::string_view agents) {
  std::vector<std::vector<std::string>> commands(1);
  for (const std::string_view word : split_words(agents == "ssh:rsh" ? "ssh : rsh" : agents)) {
    if (word == ":") {
      commands.emplace_back();
    } else {
      commands.back().emplace_back(word);
    }
  }
  if (commands.size() == 1) return std::string(agents);
  const auto found = std::ranges::find_if(commands, [&](const std::vector<std::string>& words) {
    return !words.empty() && find_program(words.front(), request.environment.search_path(), ".");
  });
  return join(found == commands.end() ? commands.front() : *found, " ");
}

}  // namespace

void launcher(Request& request, Value value) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"ssh", "ssh rsh"},
      {"fork", "fork"},
      {"slurm", "slurm srun"},
      {"pbs", "pbs pbsdsh tm"},
      {"lsf", "lsf blaunch"},
      {"sge", "sge qrsh"},
  });
  const std::string word = to_lower(trim(value));
  const bool is_open_mpis = request.name.find("MCA_") != std::string::npos;
  // Open MPI's value is a list of components, each of which stands down where it has no use.
  if (is_open_mpis && (word.find_first_of("^,") != std::string::npos || word == "isolated")) {
    const char* scheduler = is_in_slurm_job(request)                        ? "slurm"
                            : !request.environment.get("PBS_JOBID").empty() ? "tm"
                                                                            : "lsf";
    const bool rules_it_out = word.starts_with('^') == (word.find(scheduler) != std::string::npos);
    if (rules_it_out && request.environment.get("PE_HOSTFILE").empty())
      request.line.launcher = "ssh";
    return;
  }
  const auto* found = std::ranges::find_if(kNames, [&](const auto& row) {
    return std::ranges::count(split_words(row.second), word) != 0;
  });
  if (found == kNames.end()) {
    fail(kUnsupported,
         "{} is not supported; use ssh, rsh, fork, slurm, pbs, lsf or sge, or --ssh COMMAND",
         in_quotes(value));
  }
  // A site names its scheduler for every job, also those outside it. Inside, it is used anyway.
  const bool is_scheduler = found->first != "ssh" && found->first != "fork";
  // Slurm does so too, which must not undo what the user's variable has chosen.
  if (is_scheduler && request.is_inherited()) return;
  request.line.launcher = found->first;
  if (word == "rsh" && !is_open_mpis && request.layer_of("ssh") < request.layer) {
    login_command(request, "rsh");
  }
}

void login_command(Request& request, Value value) {
  // It takes no host as ssh does, and is used in a Slurm job anyway.
  if (std::filesystem::path(trim(value)).filename() == "srun") return;
  request.choose("ssh", value);
  request.foreign_login_command = value;
}

void login_agent(Request& request, Value value) {
  request.login_agent = first_that_exists(request, trim(value));
  request.login_agent_layer = request.layer;
}

void login_arguments(Request& request, Value value) {
  // Other launchers hand them on as they are, where our --ssh would expand them.
  std::vector<std::string> arguments = words_of_option_line(without_slurms_words(value));
  for (std::string& word : arguments) word = shell_quoted(word);
  if (arguments.empty()) return;
  request.login_arguments = join(arguments, " ");
  request.login_arguments_layer = request.layer;
  request.login_arguments_name = request.name;
}

void forward_x(Request& request, bool forwards) {
  request.login_arguments += forwards ? " -X" : " -x";
}

void srun_arguments(Request& request, Value value) {
  if (!is_in_slurm_job(request) || without_slurms_words(value).empty()) return;
  request.remark("ignored, since mpiexec chooses the options of its srun; give them to sbatch");
}

void launcher_network(Request& request, Value value) {
  parse_interfaces(value);
  request.line.own_interfaces = value;
}

void timeout(Request& request, Value value) {
  request.choose("timeout", trim(value).starts_with('-') ? "0" : value);
}

void settle_login(Request& request) {
  CommandLine& line = request.line;
  const bool by_srun = is_in_slurm_job(request) && line.launcher != "ssh";
  // Open MPI too prefers srun to its agent.
  if (!request.login_agent.empty() && !by_srun) {
    request.layer = request.login_agent_layer;
    login_command(request, request.login_agent);
  }
  if (trim(request.login_arguments).empty()) return;
  request.name = request.login_arguments_name;
  request.is_for_other_hosts = request.login_arguments_layer == Request::Layer::kForeign;
  // ssh has no long options, so the site has meant these for its scheduler's command.
  const bool has_long_option =
      std::ranges::any_of(words_of_option_line(request.login_arguments),
                          [](const std::string& word) { return word.starts_with("--"); });
  const std::vector<std::string_view> command = split_words(line.settings.ssh);
  if (request.is_for_other_hosts && has_long_option && !command.empty() &&
      std::filesystem::path(command.front()).filename() == "ssh") {
    if (by_srun) return srun_arguments(request, request.login_arguments);
    return request.remark("ignored, since these are no options of ssh");
  }
  if (line.settings.ssh == Settings().ssh) {
    // Hydra would give them to srun.
    if (by_srun && request.name.find("HYDRA") != std::string::npos)
      srun_arguments(request, request.login_arguments);
    line.ssh_arguments = request.login_arguments;
  } else if (line.settings.ssh == request.foreign_login_command ||
             request.layer_of("ssh") <= request.login_arguments_layer) {
    line.settings.ssh += ' ' + request.login_arguments;
  }
}

}  // namespace railmpi::launcher::effect
