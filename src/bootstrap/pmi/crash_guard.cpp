#include "bootstrap/pmi/crash_guard.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "bootstrap/io.hpp"

namespace railmpi::bootstrap {
namespace {

// It waits in the background, so that the program has no child of ours. It outlasts the warning
// signals but not SIGTERM, after which each rank may leave when it has saved its state.
constexpr const char* kScript =
    "trap '' USR1 USR2 ALRM URG XCPU PIPE; exec 3<&0; { read -r line <&3 || { "
    "echo \"railmpi: rank $0 ended without calling MPI_Finalize\" >&2; "
    "echo cmd=abort exitcode=1; }; } &";

}  // namespace

CrashGuard::CrashGuard(int pmi_socket, int rank) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  lifeline_ = Fd(ends[0]);
  const Fd their_end(ends[1]);

  posix_spawn_file_actions_t storage;
  posix_spawn_file_actions_init(&storage);
  const Owned<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> actions(&storage);
  posix_spawn_file_actions_adddup2(actions.get(), their_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(actions.get(), pmi_socket, STDOUT_FILENO);
  const std::string name = std::to_string(rank);
  const std::array<const char*, 5> words{"railmpi-guard", "-c", kScript, name.c_str(), nullptr};
  const std::array<char*, 1> no_variables{};
  pid_t shell = 0;
  if (posix_spawn(&shell, "/bin/sh", actions.get(), nullptr, const_cast<char* const*>(words.data()),
                  no_variables.data()) != 0) {
    return;
  }
  while (waitpid(shell, nullptr, 0) < 0 && errno == EINTR) continue;
}

CrashGuard::~CrashGuard() { send_all(lifeline_.get(), text_bytes("\n")); }

}  // namespace railmpi::bootstrap
