#include "mpi/file/worker.hpp"

#include <system_error>

#include "base/thread.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi::file {

void Worker::add(Job& job) {
  try {
    if (!thread_.joinable()) thread_ = start_background_thread("railmpi-file", [this] { serve(); });
  } catch (const std::system_error&) {
    job.work();
    job.done = true;
    return;
  }
  const EngineAccess engine;
  const std::lock_guard held(mutex_);
  jobs_.push_back(&job);
  ++unfinished_;
  changed_.notify_one();
  engine->attach(*this);
}

void Worker::drain() {
  const EngineAccess engine;
  engine->wait_until([&] { return !linked(); });
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard held(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

bool Worker::advance() {
  if (unfinished_ == 0) {
    runtime->engine->detach(*this);
  } else {
    // A rank that is bound to one processor shares it with the thread.
    std::this_thread::yield();
  }
  return true;
}

void Worker::serve() {
  std::unique_lock held(mutex_);
  for (;;) {
    changed_.wait(held, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    Job& job = *jobs_.front();
    jobs_.pop_front();
    held.unlock();
    job.work();
    job.done = true;
    --unfinished_;
    held.lock();
  }
}

}  // namespace railmpi::mpi::file
