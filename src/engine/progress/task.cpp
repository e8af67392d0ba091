#include "engine/progress/task.hpp"

#include <utility>

namespace railmpi::engine {

void Tasks::attach(Task& task) {
  if (task.linked()) return;
  const bool after_poll = task.runs_after_poll();
  (after_poll ? after_poll_ : tasks_).push_back(task);
  ++count_;
  if (after_poll) ++after_poll_count_;
  if (task.presence_ == Task::Presence::kAlways) ++always_present_;
}

void Tasks::detach(Task& task) {
  if (!task.linked()) return;
  task.unlink();
  --count_;
  if (task.runs_after_poll()) --after_poll_count_;
  if (task.presence_ == Task::Presence::kAlways) --always_present_;
}

bool Tasks::advance(Occasion occasion) {
  // A task's own send makes progress too.
  if (std::exchange(advancing_, true)) return false;
  const bool program_is_away = occasion.program_is_away;
  bool active = false;
  // They are taken from a list of their own, so that a task may attach or detach any other.
  List<Task, Task> due;
  while (!tasks_.empty()) due.push_back(tasks_.pop_front());
  while (!due.empty()) {
    Task& task = due.pop_front();
    tasks_.push_back(task);
    if (!program_is_away || task.presence_ == Task::Presence::kAlways) active |= task.advance();
  }
  advancing_ = false;
  if (occasion.is_poll) active |= end_poll(program_is_away);
  return active;
}

// Other threads may come in while one runs, and take the rest.
bool Tasks::end_poll(bool program_is_away) {
  bool active = false;
  for (std::size_t due = after_poll_count_; due != 0 && !after_poll_.empty(); --due) {
    Task& task = after_poll_.front();
    detach(task);
    if (program_is_away && task.presence_ == Task::Presence::kAfterPoll) {
      attach(task);
    } else {
      active |= task.advance();
    }
  }
  return active;
}

}  // namespace railmpi::engine
