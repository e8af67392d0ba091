#include "launcher/agent/descendants.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>

namespace railmpi::launcher {
namespace {

std::string input_path(pid_t process) { return fmt::format("/proc/{}/fd/0", process); }

// Zero if its standard input is no pipe.
ino_t input_pipe(pid_t process) {
  struct stat input {};
  const bool is_pipe = stat(input_path(process).c_str(), &input) == 0 && S_ISFIFO(input.st_mode);
  return is_pipe ? input.st_ino : 0;
}

// From `text` to the end of the first line that holds it, in one of the process's files.
std::string find_in_proc(pid_t process, std::string_view file, std::string_view text) {
  std::ifstream lines(fmt::format("/proc/{}/{}", process, file));
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t at = line.find(text); at != std::string::npos) return line.substr(at);
  }
  return {};
}

// A bash with a trap on EXIT catches every fatal signal, and dies of it all the same.
bool listens_for(pid_t process, int number) {
  constexpr std::string_view kField = "SigCgt:";
  const std::string line = find_in_proc(process, "status", kField);
  const auto caught = line.empty() ? 0 : std::strtoull(line.c_str() + kField.size(), nullptr, 16);
  const auto catches = [caught](int each) { return ((caught >> (each - 1)) & 1) != 0; };
  return catches(number) && !(catches(SIGILL) && catches(SIGSYS));
}

}  // namespace

Descendants::Descendants(const RankProcesses& ranks) : ranks_(ranks) {
  if (!has_own_process_table()) return;
  std::multimap<pid_t, ProcessEntry> children;
  for (const ProcessEntry& process : list_processes()) children.emplace(process.parent, process);
  for (std::vector<pid_t> parents{getpid()}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      const ProcessEntry& process = child->second;
      if (process.id == getpid() || !processes_.emplace(process.id, process).second) continue;
      parents.push_back(process.id);
    }
  }
}

bool Descendants::reads_from_the_job(pid_t process) const {
  const ino_t pipe = input_pipe(process);
  return pipe != 0 && !ranks_.inputs.contains(pipe);
}

bool Descendants::is_filter(pid_t process) const {
  for (pid_t each = process; processes_.contains(each) && !ranks_.running.contains(each);
       each = processes_.at(each).parent) {
    if (reads_from_the_job(each)) return !is_mpi_program(each) && !is_mpi_program(process);
  }
  return false;
}

// `timeout` and `setsid` take a program out of its rank's group. One that has a listener above it
// is left to that, which may pass the signal on.
std::set<pid_t> Descendants::strays_of(pid_t group, int number) const {
  std::set<pid_t> strays;
  for (const auto& [id, process] : processes_) {
    std::vector<pid_t> wrappers;
    for (pid_t each = process.parent; process.group != group && processes_.contains(each);
         each = processes_.at(each).parent) {
      if (processes_.at(each).group == group) wrappers.push_back(each);
    }
    const auto listens = [number](pid_t each) { return listens_for(each, number); };
    if (!wrappers.empty() && std::ranges::none_of(wrappers, listens) && is_mpi_program(id))
      strays.insert(id);
  }
  return strays;
}

void Descendants::signal_group(pid_t group, int number, bool spare_wrappers) const {
  std::set<pid_t> members;
  for (const auto& [id, process] : processes_) {
    if (process.group == group) members.insert(id);
  }
  std::set<pid_t> listeners = strays_of(group, number);
  for (const pid_t stray : listeners) kill(stray, number);
  std::set<pid_t> spared;
  for (const pid_t member : members) {
    if (members.size() == 1) break;
    if (listens_for(member, number) || is_mpi_program(member)) {
      listeners.insert(member);
    } else if (is_filter(member) && !input_of(member).has_ended) {
      spared.insert(member);
    }
  }
  for (const pid_t listener : spare_wrappers ? listeners : std::set<pid_t>()) {
    for (pid_t parent = processes_.at(listener).parent; processes_.contains(parent);
         parent = processes_.at(parent).parent) {
      if (!listeners.contains(parent)) spared.insert(parent);
    }
  }
  if (spared.empty()) {
    if (kill(-group, number) != 0) kill(group, number);
    return;
  }
  for (const pid_t member : members) {
    if (!spared.contains(member)) kill(member, number);
  }
}

bool is_mpi_program(pid_t process) { return !find_in_proc(process, "maps", "/libmpi").empty(); }

PipedInput input_of(pid_t process) {
  if (input_pipe(process) == 0) return {};
  const Fd pipe(open(input_path(process).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  pollfd state{pipe.get(), POLLIN, 0};
  return {waiting_bytes(pipe.get()), poll(&state, 1, 0) == 1 && state.revents == POLLHUP};
}

}  // namespace railmpi::launcher
