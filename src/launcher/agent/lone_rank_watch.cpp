#include "launcher/agent/lone_rank_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/system/process_table.hpp"
#include "base/text.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "launcher/agent/agent.hpp"

namespace railmpi::launcher {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Some twenty times what it takes to look at a rank.
constexpr Duration kPausePerRank = 1ms;
constexpr Duration kLongestPause = 250ms;

fs::path folder_of(pid_t process) { return fmt::format("/proc/{}", process); }

// Ours, or that of a launcher which the rank has started.
bool knows_pmi_server(pid_t process) {
  return has_variable(process, {"PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"});
}

// Empty if it has loaded none.
fs::path mpi_library_of(pid_t process) {
  std::ifstream mappings(folder_of(process) / "maps");
  for (std::string line; std::getline(mappings, line);) {
    for (const std::string_view name : {"/libmpi.so", "/libmpich.so", "/libmpi_abi.so"}) {
      if (line.find(name) != std::string::npos) return line.substr(line.find('/'));
    }
  }
  return {};
}

bool is_railmpi(pid_t process, const fs::path& library) {
  const fs::path module = library.parent_path() / fs::path(RAILMPI_AUDIT_MODULE).filename();
  std::error_code ignored;
  return fs::exists(module, ignored) ||
         fs::exists(folder_of(process) / "root" / module.relative_path(), ignored);
}

// See bootstrap/agent/lost_ticket.hpp.
bool can_ask_for_ticket(pid_t process) {
  const auto shares = [&](const char* space) {
    std::error_code ignored;
    return fs::equivalent(folder_of(process) / space, folder_of(getpid()) / space, ignored);
  };
  return getsid(process) == getpid() && shares("ns/pid") && shares("ns/net");
}

void refuse_if_alone(int rank, pid_t process) {
  if (knows_pmi_server(process)) return;
  const fs::path library = mpi_library_of(process);
  if (library.empty()) return;
  if (is_railmpi(process, library) &&
      (can_ask_for_ticket(process) || has_variable(process, {bootstrap::kAgentVariable}))) {
    return;
  }
  // A process that is starting its program, or ending, shows no variables.
  if (knows_pmi_server(process) || mpi_library_of(process) != library) return;
  fail(
      "rank {} has loaded {} with no way to find the other ranks, and would be a job of its own; "
      "its wrapper must keep mpiexec's variables (no env -i or --cleanenv), and mpiexec needs four "
      "open files for each rank (ulimit -Hn)",
      rank, printable(library.native()));
}

void add_children(pid_t process, std::vector<pid_t>& children) {
  std::error_code error;
  for (fs::directory_iterator thread(folder_of(process) / "task", error), end;
       !error && thread != end; thread.increment(error)) {
    std::ifstream list(thread->path() / "children");
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
}

}  // namespace

LoneRankWatch::LoneRankWatch(EventLoop& loop, std::function<bool(int)> is_in_mpi)
    : loop_(loop),
      is_in_mpi_(std::move(is_in_mpi)),
      start_(loop.now()),
      timer_(loop, [this] { look(); }) {}

void LoneRankWatch::add_rank(int rank, pid_t process) {
  processes_[rank] = process;
  look_again_later();
}

void LoneRankWatch::look() {
  if (!has_own_process_table()) return;
  for (const auto& [rank, first] : processes_) {
    if (is_in_mpi_(rank)) continue;
    for (std::vector<pid_t> family{first}; !family.empty();) {
      const pid_t process = family.back();
      family.pop_back();
      // That one answers for the job that this rank has started.
      if (read_process(process).value_or(ProcessEntry()).name == kAgentName) continue;
      refuse_if_alone(rank, process);
      add_children(process, family);
    }
  }
  if (!processes_.empty()) look_again_later();
}

void LoneRankWatch::look_again_later() {
  const Duration pause = std::min<Duration>((loop_.now() - start_) / 16, kLongestPause);
  timer_.start(pause + (kPausePerRank * std::ssize(processes_)));
}

}  // namespace railmpi::launcher
