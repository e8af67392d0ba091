#include "railmpi/job/run.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/log.hpp"
#include "base/text.hpp"
#include "launcher/loader/loader.hpp"
#include "launcher/process.hpp"

namespace railmpi::cli {
namespace {

// As a shell gives them.
constexpr int kProgramNotRunnable = 126;
constexpr int kProgramNotFound = 127;

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The program takes this process over, and so keeps the launcher's signals and descriptors.
[[noreturn]] void become_program(const Invocation& given) {
  launcher::Environment environment = launcher::Environment::of_this_process();
  for (const Setting& setting : all_settings()) {
    if (const auto value = given.value(setting.flag())) environment.set(setting.variable(), *value);
  }
  const std::string& name = given.operands.front();
  const std::optional<std::string> path =
      launcher::find_program(name, fmt::format("{}:.", environment.search_path()), {});
  int error = ENOENT;
  if (path) {
    launcher::redirect_libraries(environment, *path);
    std::vector<std::string> arguments = given.operands;
    std::vector<std::string> variables = environment.assignments();
    // Unlike execve, it gives a script that has no #! line to the shell.
    execvpe(path->c_str(), null_terminated(arguments).data(), null_terminated(variables).data());
    error = errno;
  }
  throw launcher::SpawnError(fmt::format("cannot run {}: {}", in_quotes(name), errno_text(error)),
                             error);
}

int run_program(const Invocation& given) {
  if (given.operands.empty()) fail("no program was named; use: railmpi run PROGRAM [ARGUMENT...]");
  try {
    become_program(given);
  } catch (const launcher::SpawnError& error) {
    log_line(error.what());
    return error.error_number() == ENOENT ? kProgramNotFound : kProgramNotRunnable;
  }
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Runs a program of any MPI on RailMPI, under a launcher such as srun.",
      .operands = "PROGRAM...",
      .takes_settings = true,
      .wraps_program = true,
      .run = run_program,
  };
}

}  // namespace railmpi::cli
