#include "engine/progress/service_thread.hpp"

#include <sys/eventfd.h>

#include "engine/engine.hpp"

namespace railmpi::engine {

ServiceThread::ServiceThread(ProgressLock& lock, Engine& engine, const SystemLoop& loop)
    : lock_(lock),
      engine_(engine),
      loop_(loop),
      stop_(Fd::checked(eventfd(0, EFD_CLOEXEC), "create an eventfd")),
      thread_("railmpi", [this] { run(); }) {}

ServiceThread::~ServiceThread() {
  stopping_ = true;
  eventfd_write(stop_.get(), 1);
  engine_.wake_request().answer();
  thread_.join();
}

void ServiceThread::run() {
  using namespace std::chrono_literals;
  ask_for_short_slices();
  Urgency wanted = Urgency::kControl;
  for (int misses = 0;;) {
    loop_.wait(kForever, stop_, wanted);
    if (stopping_) return;
    // A program may spend nearly all its time in calls that never poll, such as MPI_Pack.
    if (lock_.try_run(misses > 1 ? 1ms : 0ms, [&] { wanted = engine_.serve(); })) {
      misses = 0;
      continue;
    }
    // The program is inside and will serve it, unless it leaves without another poll.
    engine_.wake_request().raise_and_wait(misses == 0 ? 100us : 1000us);
    misses = engine_.wake_request().raised() ? std::min(misses + 1, 2) : 0;
    if (misses == 0) wanted = Urgency::kControl;
  }
}

}  // namespace railmpi::engine
