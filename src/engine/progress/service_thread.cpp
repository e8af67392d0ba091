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
  Urgency wanted = Urgency::kControl;
  Duration patience{};
  for (;;) {
    loop_.wait(kForever, stop_, wanted);
    if (stopping_) return;
    if (lock_.try_run(std::exchange(patience, {}), [&] { wanted = engine_.serve(); })) continue;
    // The program is inside and will serve it, unless it leaves without another poll.
    wanted = Urgency::kControl;
    engine_.wake_request().raise_and_wait(1ms);
    // A program may spend nearly all its time in calls that never poll, such as MPI_Pack.
    if (engine_.wake_request().raised()) patience = 1ms;
  }
}

}  // namespace railmpi::engine
