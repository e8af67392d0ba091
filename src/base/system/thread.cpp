#include "base/system/thread.hpp"

#include <link.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <system_error>

#include "base/bytes.hpp"
#include "base/system/limits.hpp"

namespace railmpi {
namespace {

// glibc takes the program's thread-local variables out of each stack, and they can be huge.
std::size_t thread_stack_size() {
  std::size_t size = 8 * kMiB;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* total) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type == PT_TLS) *static_cast<std::size_t*>(total) += segment.p_memsz;
        }
        return 0;
      },
      &size);
  return size;
}

constinit thread_local bool is_background_thread = false;

struct ThreadStart {
  const char* name;
  std::function<void()> body;

  static void* run(void* self) {
    const std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(self));
    pthread_setname_np(pthread_self(), start->name);
    is_background_thread = true;
    start->body();
    return nullptr;
  }
};

}  // namespace

void ask_for_short_slices() {
  // The kernel's sched_attr, whose header clashes with glibc's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  constexpr std::uint64_t kShortestSlice = 100'000;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime = kShortestSlice;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

BlockedSignals::BlockedSignals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before_);
}

BlockedSignals::~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

BackgroundThread::BackgroundThread(const char* name, std::function<void()> body) {
  auto start = std::make_unique<ThreadStart>(ThreadStart{name, std::move(body)});
  const BlockedSignals inherited_by_the_thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, thread_stack_size());
  const int error = pthread_create(&id_.emplace(), &attributes, ThreadStart::run, start.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(),
                            soft_limit(RLIMIT_AS) == SIZE_MAX
                                ? "cannot start a thread (see ulimit -u)"
                                : "cannot start a thread (see ulimit -v and ulimit -u)");
  }
  std::ignore = start.release();
}

BackgroundThread::~BackgroundThread() {
  if (id_) pthread_detach(*id_);
}

bool BackgroundThread::is_current() { return is_background_thread; }

void BackgroundThread::join() { pthread_join(std::exchange(id_, {}).value(), nullptr); }

void BackgroundThread::join_within(std::chrono::seconds patience) {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += patience.count();
  if (pthread_timedjoin_np(id_.value(), nullptr, &deadline) == 0) id_.reset();
}

}  // namespace railmpi
