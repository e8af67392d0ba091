#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/non_copyable.hpp"

namespace railmpi::engine {

// Gives the engine one owner at a time: the program, whose threads take Turns among
// themselves, or the service thread. The program pays plain loads and stores; the service thread
// pays for both with a membarrier.
class Gate : NonCopyable {
 public:
  // Held for the length of a call into the library. Entries nest.
  class Entry : NonCopyable {
   public:
    [[gnu::always_inline]] explicit Entry(Gate& gate) : gate_(gate) {
      gate_.inside_.store(gate_.inside_.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (gate_.contended_.load(std::memory_order_acquire)) [[unlikely]] {
        gate_.wait_for_service_thread();
      }
    }
    [[gnu::always_inline]] ~Entry() {
      gate_.inside_.store(gate_.inside_.load(std::memory_order_relaxed) - 1,
                          std::memory_order_release);
    }

   private:
    Gate& gate_;
  };

  // Where the kernel refuses membarrier, or `use_membarrier` is false, each entry takes a lock.
  explicit Gate(bool use_membarrier = true);

  // For the service thread: runs `work` as the owner, unless the program is inside.
  bool try_take_over(const std::function<void()>& work);

 private:
  void wait_for_service_thread();

  // How many entries are open.
  std::atomic<int> inside_ = 0;
  std::atomic<bool> contended_ = false;
  bool has_membarrier_;
  std::mutex takeover_;
};

}  // namespace railmpi::engine
