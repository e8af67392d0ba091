#include "engine/service_thread.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "base/thread.hpp"
#include "engine/engine.hpp"

namespace railmpi::engine {

ServiceThread::ServiceThread(Gate& gate, Engine& engine, int control_fd)
    : gate_(gate),
      engine_(engine),
      control_fd_(control_fd),
      stop_(Fd::checked(eventfd(0, EFD_CLOEXEC), "create an eventfd")),
      thread_(start_background_thread("railmpi", [this] { run(); })) {}

ServiceThread::~ServiceThread() {
  eventfd_write(stop_.get(), 1);
  engine_.summons().answer();
  thread_.join();
}

void ServiceThread::run() {
  using namespace std::chrono_literals;
  while (wait_for_event()) {
    if (gate_.try_take_over([this] { engine_.serve(); })) continue;
    // The program is inside and will serve it, unless it leaves without another poll.
    engine_.summons().raise_and_wait(1ms);
  }
}

bool ServiceThread::wait_for_event() const {
  std::array<pollfd, 2> sources{{{control_fd_, POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
  poll(sources.data(), sources.size(), -1);
  return sources[1].revents == 0;
}

}  // namespace railmpi::engine
