// Starting processes, and making sure that none is left.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/handles.hpp"
#include "base/system/process_table.hpp"

namespace railmpi::launcher {

struct Command {
  enum class Signals : std::uint8_t {
    kUsual,
    // Those that are blocked in this process stay so.
    kHeld,
    // It outlasts SIGTERM and the warning signals, which it may have to carry to the ranks.
    kDeaf,
  };

  std::string path;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::array<int, 3> standard_fds{};
  std::string directory;  // ours, if empty
  std::vector<int> cpus;  // ours, if empty
  // It always leads a process group. With a session of its own it cannot reach our terminal.
  bool own_session = false;
  Signals signals = Signals::kUsual;
  int signal_when_orphaned = 0;
};

// The process did not get as far as running its program.
class SpawnError : public Error {
 public:
  SpawnError(const std::string& message, int error_number)
      : Error(ErrorClass::kSpawn, message), error_number_(error_number) {}

  int error_number() const { return error_number_; }

 private:
  int error_number_;
};

pid_t spawn(const Command& command);

// Looks `name` up as a shell in `directory` would.
std::optional<std::string> find_program(const std::string& name, std::string_view search_path,
                                        const std::filesystem::path& directory);

std::filesystem::path own_executable();
Fd open_null_device();
// Returns the limit as it was. Programs expect that one, so spawn() gives it back to them.
rlimit raise_open_file_limit();

// Collects the children that have ended, and says whether any is left.
bool reap_children(const std::function<void(pid_t, int wait_status)>& on_exit);
// Kills all that descends from this process, which has made itself the parent of their orphans.
void kill_descendants();
void kill_session(pid_t session);

// "exited with status 3", "was killed by signal 11 (SIGSEGV, Segmentation fault)".
std::string describe_exit(int wait_status);
std::string describe_signal(int number);
// As a shell would give it.
int exit_status_of(int wait_status);

}  // namespace railmpi::launcher
