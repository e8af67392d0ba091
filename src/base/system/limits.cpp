#include "base/system/limits.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <thread>

#include "base/bytes.hpp"

namespace railmpi {
namespace {

std::string name_limit(int resource, char flag) {
  const std::size_t limit = soft_limit(resource);
  if (limit == SIZE_MAX) return "";
  if (resource == RLIMIT_NOFILE) return fmt::format(" (ulimit -{} is {})", flag, limit);
  return fmt::format(" (ulimit -{} is {} KiB)", flag, limit / kKiB);
}

}  // namespace

std::size_t soft_limit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  return limit.rlim_cur;
}

std::string explain_errno(int number) {
  std::string text = errno_text(number);
  if (number == EFBIG) text += name_limit(RLIMIT_FSIZE, 'f');
  if (number == EMFILE || number == ETOOMANYREFS) text += name_limit(RLIMIT_NOFILE, 'n');
  if (number == ENOMEM) text += name_limit(RLIMIT_AS, 'v') + name_limit(RLIMIT_DATA, 'd');
  return text;
}

void leave_room_above(int fd) {
  // A job with few connections never asks the kernel.
  static constinit std::atomic<int> highest_seen = 15;
  if (fd <= highest_seen.load(std::memory_order_relaxed)) return;
  highest_seen.store(fd, std::memory_order_relaxed);
  rlimit limit{};
  const rlim_t wanted = 2 * static_cast<rlim_t>(fd);
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > wanted) return;
  limit.rlim_cur = std::min(2 * wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool send_with_descriptor(int socket, const msghdr& message) {
  constexpr std::chrono::milliseconds kPause(2);
  constexpr auto kMostPauses = std::chrono::minutes(1) / kPause;
  for (int pauses = 0; sendmsg(socket, &message, MSG_NOSIGNAL) < 0;) {
    if (errno == EINTR) continue;
    if (errno != ETOOMANYREFS || ++pauses > kMostPauses) return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

}  // namespace railmpi
