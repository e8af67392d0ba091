#include "engine/task.hpp"

#include <utility>

namespace railmpi::engine {

void Tasks::attach(Task& task) {
  if (task.linked()) return;
  tasks_.push_back(task);
  ++count_;
  if (task.presence_ == Task::Presence::kAlways) ++always_present_;
}

void Tasks::detach(Task& task) {
  if (!task.linked()) return;
  task.unlink();
  --count_;
  if (task.presence_ == Task::Presence::kAlways) --always_present_;
}

bool Tasks::advance(bool program_is_away) {
  // A task's own send makes progress too.
  if (std::exchange(advancing_, true)) return false;
  bool active = false;
  // Taken from a list of their own, so that a task may attach or detach any other.
  List<Task, Task> due;
  while (!tasks_.empty()) due.push_back(tasks_.pop_front());
  while (!due.empty()) {
    Task& task = due.pop_front();
    tasks_.push_back(task);
    if (!program_is_away || task.presence_ == Task::Presence::kAlways) active |= task.advance();
  }
  advancing_ = false;
  return active;
}

}  // namespace railmpi::engine
