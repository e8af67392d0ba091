#pragma once

#include <cstddef>
#include <cstdint>

#include "base/list.hpp"

namespace railmpi::engine {

// Work of a higher layer that must go on whichever call the program is in: a nonblocking
// collective, or the target's side of a window. Each progress step advances every attached task.
class Task : public ListNode<Task> {
 public:
  enum class Presence : std::uint8_t {
    // Runs only on the program's threads.
    kInCalls,
    // Runs once for each attaching, at the end of a poll or of a wait's step, and inside no other
    // task. So it may call the program back, and let other threads in meanwhile.
    kAfterPoll,
    // The same, and on the service thread too, so it must not call the program back.
    kAfterAnyPoll,
    // Runs on the service thread too, which then wakes for every message while the program
    // computes.
    kAlways,
  };

  // Does what can be done without waiting, and says whether that was anything. It may start sends
  // and receives, and attach or detach any task. An exception ends the job.
  virtual bool advance() = 0;

 protected:
  explicit Task(Presence presence) : presence_(presence) {}
  ~Task() = default;

  // While it is not attached.
  void set_presence(Presence presence) { presence_ = presence; }

 private:
  friend class Tasks;

  bool runs_after_poll() const {
    return presence_ == Presence::kAfterPoll || presence_ == Presence::kAfterAnyPoll;
  }

  Presence presence_;
};

class Tasks {
 public:
  struct Occasion {
    bool program_is_away;
    // And not a step within a send.
    bool is_poll;
  };

  bool empty() const { return count_ == 0; }
  bool any_always_present() const { return always_present_ != 0; }

  void attach(Task& task);
  // Does nothing if it is not attached.
  void detach(Task& task);
  bool advance(Occasion);

 private:
  bool end_poll(bool program_is_away);

  List<Task, Task> tasks_;
  List<Task, Task> after_poll_;
  // Of both lists, and of the second.
  std::size_t count_ = 0;
  std::size_t after_poll_count_ = 0;
  std::size_t always_present_ = 0;
  bool advancing_ = false;
};

}  // namespace railmpi::engine
