#include <sys/eventfd.h>

#include <stdexcept>

#include "base/event_loop.hpp"
#include "base/handles.hpp"
#include "base/system/thread.hpp"

namespace railmpi {
namespace {

class ThreadBackgroundCall final : public BackgroundCall {
 public:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): as EventLoop::run_aside() takes it
  ThreadBackgroundCall(EventLoop& loop, std::function<void()> work, std::function<void()> done)
      : done_(std::move(done)), finished_(loop, [this] { finish(); }) {
    try {
      bell_ = Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd");
      watch_.emplace(loop, bell_.get(), Readiness::kReadable, Urgency::kControl, [this] {
        eventfd_t rings = 0;
        if (eventfd_read(bell_.get(), &rings) == 0) finish();
      });
      thread_ = BackgroundThread("railmpi-errand", [work, bell = bell_.get()] {
        work();
        eventfd_write(bell, 1);
      });
    } catch (const std::runtime_error&) {
      // The process is out of threads or descriptors, and to block is better than to fail.
      work();
      finished_.start({});
    }
  }
  ~ThreadBackgroundCall() override {
    if (thread_.joinable()) thread_.join();
  }

 private:
  void finish() {
    if (thread_.joinable()) thread_.join();
    std::exchange(done_, nullptr)();  // which may destroy this
  }

  std::function<void()> done_;
  Timer finished_;
  Fd bell_;
  std::optional<Watch> watch_;
  BackgroundThread thread_;
};

}  // namespace

std::unique_ptr<BackgroundCall> EventLoop::run_aside(std::function<void()> work,
                                                     std::function<void()> done) {
  return std::make_unique<ThreadBackgroundCall>(*this, std::move(work), std::move(done));
}

}  // namespace railmpi
