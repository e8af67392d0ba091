#include <unistd.h>

#include "base/log.hpp"
#include "bootstrap/io.hpp"
#include "bootstrap/links/adoption.hpp"
#include "inspect/report.hpp"
#include "launcher/agent/roles.hpp"
#include "launcher/job/coordinator.hpp"

namespace railmpi::launcher {
namespace {

int print(std::string_view text) {
  return bootstrap::write_all(STDOUT_FILENO, text_bytes(text)) ? 0 : kFailed;
}

int run(const std::vector<std::string>& arguments) {
  if (const std::optional<int> status = play_role(arguments)) return *status;
  int status_on_error = kBadUsage;
  try {
    if (arguments == std::vector<std::string>{bootstrap::kAdoptArgument})
      return run_for_adopted_job();
    fill_standard_descriptors();
    const CommandLine line = parse_command_line(arguments, Settings::from_environment());
    if (line.action == CommandLine::Action::kHelp) return print(help_text());
    if (line.action == CommandLine::Action::kVersion) {
      return print("mpiexec (RailMPI) " RAILMPI_VERSION "\n");
    }
    for (const std::string& warning : check_variable_names()) log_line(warning);
    const JobPlan plan = plan_job(line);
    const ResultFile report_file = inspect::open_report_file(line.settings.report_file);
    for (const std::string& remark : line.remarks) log_line(remark);
    status_on_error = kFailed;
    return run_job(plan, report_file);
  } catch (const std::exception& error) {
    log_line(error.what());
    return status_on_error;
  }
}

}  // namespace
}  // namespace railmpi::launcher

int main(int argc, char** argv) { return railmpi::launcher::run({argv + 1, argv + argc}); }
