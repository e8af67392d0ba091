// A thread that reads and writes for a file's nonblocking calls while the program computes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "engine/task.hpp"

namespace railmpi::mpi::file {

// As a task, it keeps a waiting rank awake until its jobs are done.
class Worker final : engine::Task {
 public:
  // Stays in place until it is done.
  struct Job {
    // It throws nothing, and touches neither the engine nor a count of references.
    std::function<void()> work;
    std::atomic<bool> done = false;
  };

  Worker() : Task(Presence::kInCalls) {}
  ~Worker() { stop(); }

  // The first job starts the thread. Where that is refused, the job is done at once.
  void add(Job&);
  void drain();
  // After drain().
  void stop();

 private:
  bool advance() override;
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job*> jobs_;
  bool stopping_ = false;
  std::atomic<std::size_t> unfinished_ = 0;
  std::thread thread_;
};

}  // namespace railmpi::mpi::file
