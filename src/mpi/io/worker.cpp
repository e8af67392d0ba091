#include "mpi/io/worker.hpp"

#include <sys/eventfd.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/system/thread.hpp"

namespace railmpi::mpi::file {

// It is a task while there are jobs.
class Workers final : engine::Task {
 public:
  Workers() : Task(Presence::kInCalls) {}
  ~Workers() {
    {
      const std::scoped_lock held(mutex_);
      stopping_ = true;
    }
    for (auto& [device, crew] : crews_) {
      crew.wanted.notify_all();
      for (auto& thread : crew.threads) thread.join();
    }
    engine().detach(*this);
  }

  bool idle() const { return unfinished_ == 0; }
  // True for the last.
  bool part_with_backlog() { return --backlogs_ == 0; }

  void add(Backlog& backlog, dev_t device, Job job) {
    if (!std::exchange(backlog.enrolled_, true)) ++backlogs_;
    if (!bell_watch_) hang_bell();
    Crew& crew = crews_[device];
    std::unique_lock held(mutex_);
    backlog.waiting_.push_back(std::move(job));
    ++backlog.unfinished_;
    ++unfinished_;
    engine().attach(*this);
    if (std::exchange(backlog.scheduled_, true)) return;
    crew.ready.push_back(&backlog);
    if (crew.busy + crew.ready.size() > crew.threads.size()) reinforce(crew);
    // To block is better than to fail.
    if (crew.threads.empty()) return do_next(crew, held);
    held.unlock();
    crew.wanted.notify_one();
  }

 private:
  static constexpr std::size_t kLargestCrew = 8;

  // Each file system has its own, so that one that stalls holds up no other.
  struct Crew {
    std::vector<BackgroundThread> threads;
    std::size_t busy = 0;
    std::deque<Backlog*> ready;
    std::condition_variable wanted;
  };
  struct Finished {
    Backlog* backlog;
    std::function<void()> done;
  };

  // It wakes a rank that sleeps. Without a descriptor for it, the rank stays awake.
  void hang_bell() {
    const std::scoped_lock held(mutex_);
    if (!bell_) bell_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!bell_) return;
    bell_watch_.emplace(engine().loop(), bell_.get(), Readiness::kReadable, Urgency::kData, [this] {
      eventfd_t rings = 0;
      eventfd_read(bell_.get(), &rings);
    });
  }

  void reinforce(Crew& crew) {
    if (crew.threads.size() == kLargestCrew) return;
    crew.threads.reserve(kLargestCrew);
    try {
      crew.threads.emplace_back("railmpi-file", [this, &crew] { serve(crew); });
    } catch (const std::system_error&) {
      return;  // The process may have no more threads.
    }
  }

  void serve(Crew& crew) {
    std::unique_lock held(mutex_);
    for (;;) {
      crew.wanted.wait(held, [&] { return stopping_ || !crew.ready.empty(); });
      if (crew.ready.empty()) return;
      do_next(crew, held);
    }
  }

  void do_next(Crew& crew, std::unique_lock<std::mutex>& held) {
    Backlog& backlog = *crew.ready.front();
    crew.ready.pop_front();
    Job job = std::move(backlog.waiting_.front());
    backlog.waiting_.pop_front();
    ++crew.busy;
    held.unlock();
    job.work();
    held.lock();
    --crew.busy;
    backlog.scheduled_ = !backlog.waiting_.empty();
    if (backlog.scheduled_) crew.ready.push_back(&backlog);
    finished_.push_back({&backlog, std::move(job.done)});
    if (!any_finished_.exchange(true) && bell_) eventfd_write(bell_.get(), 1);
  }

  bool advance() override {
    if (!any_finished_) {
      if (!bell_watch_) std::this_thread::yield();
      return !bell_watch_;
    }
    std::unique_lock held(mutex_);
    const std::vector<Finished> finished = std::exchange(finished_, {});
    any_finished_ = false;
    held.unlock();
    for (const auto& [backlog, done] : finished) {
      --backlog->unfinished_;
      --unfinished_;
      done();
    }
    if (idle()) engine().detach(*this);
    return true;
  }

  std::size_t backlogs_ = 0;
  std::size_t unfinished_ = 0;
  std::map<dev_t, Crew> crews_;
  Fd bell_;
  std::optional<Watch> bell_watch_;

  std::mutex mutex_;
  std::vector<Finished> finished_;
  std::atomic<bool> any_finished_ = false;
  bool stopping_ = false;
};

void Backlog::add(dev_t device, Job job) {
  instance->file_workers->add(*this, device, std::move(job));
}

void Backlog::drain() const {
  engine().wait_until([&] { return unfinished_ == 0; });
}

void Backlog::retire() {
  if (!std::exchange(enrolled_, false)) return;
  if (instance->file_workers->part_with_backlog()) stop_workers();
}

bool Backlog::all_done() { return !instance->file_workers || instance->file_workers->idle(); }

void Backlog::stop_workers() { instance->file_workers.reset(); }

}  // namespace railmpi::mpi::file
