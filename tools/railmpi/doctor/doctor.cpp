#include "railmpi/doctor/doctor.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/system/result_file.hpp"
#include "base/text.hpp"
#include "bootstrap/io.hpp"
#include "launcher/hosts/job_plan.hpp"
#include "launcher/process.hpp"
#include "railmpi/doctor/examination.hpp"
#include "railmpi/doctor/views/views.hpp"

namespace railmpi::cli {
namespace doctor {
namespace {

constexpr Option kHost{"--host", "HOST,...", "The hosts to examine. The default is a job's."};
constexpr Option kHostfile{"--hostfile", "FILE", "The same from a file."};
constexpr Option kAllPairs{"--all-pairs", "",
                           "Test every pair of hosts. Past ten hosts the default is a sample."};
constexpr Option kHostTimeout{"--host-timeout", "SECONDS",
                              "Give a host up after this long without an answer (30)."};
constexpr Option kSsh{"--ssh", "COMMAND", "How to reach other hosts, as for mpiexec."};
constexpr Option kHtml{"--html", "FILE", "Also write a page with a heat map."};
constexpr Option kCatalogue{"--catalogue", "", "Only list every finding, with its cause and fix."};

constexpr std::size_t kDescriptorsPerHost = 3;

// mpiexec's own reading of the options decides what the hosts are.
std::vector<launcher::Host> hosts_to_examine(const Invocation& given) {
  std::vector<std::string> arguments;
  for (const std::string_view flag : {kHost.flag, kHostfile.flag}) {
    if (!given.has(flag)) continue;
    for (const std::string& value : given.values.at(flag)) {
      arguments.insert(arguments.end(), {std::string(flag), value});
    }
  }
  arguments.emplace_back("railmpi");
  return launcher::plan_job(launcher::parse_command_line(arguments, given.settings)).layout.hosts;
}

Scope scope_of(const Invocation& given) {
  Scope scope{hosts_to_examine(given), given.has(kAllPairs.flag), given.settings, {}};
  const std::string timeout = given.value(kHostTimeout.flag).value_or("30");
  const auto seconds = parse_integer(timeout, 1, 3600);
  if (!seconds) fail("{} takes 1 to 3600 seconds, not {}", kHostTimeout.flag, in_quotes(timeout));
  scope.launching.patience = std::chrono::seconds(*seconds);
  scope.launching.path_timeout = given.settings.path_timeout;
  for (const Setting& setting : all_settings()) {
    if (const auto value = given.value(setting.flag())) {
      scope.launching.options.push_back(setting.flag() + '=' + *value);
    }
  }
  const rlim_t most_files = launcher::raise_open_file_limit().rlim_max;
  if (const std::size_t needed = (kDescriptorsPerHost * scope.hosts.size()) + 16;
      needed > most_files) {
    fail("{} hosts need {} open files, but the hard limit is {} (ulimit -Hn)", scope.hosts.size(),
         needed, most_files);
  }
  return scope;
}

bool is_terminal(int fd) {
  const char* kind = std::getenv("TERM");
  return isatty(fd) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  return is_terminal(STDOUT_FILENO) && (refusal == nullptr || *refusal == '\0');
}

// One line of a terminal, rewritten in place and wiped at the end.
class ProgressLine : NonCopyable {
 public:
  ~ProgressLine() { show(""); }

  void show(const std::string& line) {
    if (!on_terminal_ || line == shown_) return;
    const std::string wiped(shown_.size(), ' ');
    bootstrap::write_all(STDERR_FILENO, text_bytes('\r' + wiped + '\r' + line));
    shown_ = line;
  }

 private:
  bool on_terminal_ = is_terminal(STDERR_FILENO);
  std::string shown_;
};

Checkup examine_with_progress(const Scope& scope) {
  ProgressLine line;
  // A probe may go at any time.
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  Checkup checkup = examine(scope, [&](const Progress& progress) {
    line.show(fmt::format("Examining: {} of {} hosts, {} of {} paths", progress.hosts_done,
                          scope.hosts.size(), progress.paths_done, progress.paths_known));
  });
  static_cast<void>(std::signal(SIGPIPE, previous));
  return checkup;
}

int run_doctor(const Invocation& given) {
  if (given.has(kCatalogue.flag)) {
    print(catalogue_as_markdown());
    return 0;
  }
  const Scope scope = scope_of(given);
  const ResultFile page(given.value(kHtml.flag), "the page");

  const Checkup checkup = examine_with_progress(scope);
  const std::vector<Advice> advice = review(checkup, scope.settings);
  const Digest digest(checkup, advice);
  print(given.has(kJsonOption.flag) ? as_json(checkup, advice, digest.healthy)
                                    : as_text(checkup, digest, wants_colour()));
  if (given.has(kHtml.flag)) page.write(as_html(checkup, digest));
  return digest.healthy ? 0 : kFoundFault;
}

}  // namespace
}  // namespace doctor

Command doctor_command() {
  using namespace doctor;
  return {
      .name = "doctor",
      .summary = "Test hosts and the paths between them, and say how to mend what is wrong.",
      .options = {kHost, kHostfile, kAllPairs, kHostTimeout, kSsh, kJsonOption, kHtml, kCatalogue},
      .takes_settings = true,
      .run = run_doctor};
}

}  // namespace railmpi::cli
