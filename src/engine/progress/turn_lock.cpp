#include "engine/progress/turn_lock.hpp"

#include <thread>
#include <utility>

#include "base/system/membarrier.hpp"

namespace railmpi::engine {
namespace {

// Each hand-over may cost a switch of threads, so a busy thread is left to make a run of calls.
constexpr int kMostOvertakings = 64;
// Most turns are shorter than going to sleep and waking.
constexpr int kTriesBeforeSleep = 100;
constexpr int kRunForFavour = 256;

}  // namespace

void TurnLock::lock_mutex() {
  const bool at_once = favourite_.load(std::memory_order_relaxed) == nullptr && mutex_.try_lock();
  if (at_once && favourite_.load(std::memory_order_relaxed) == nullptr) return review_favour();

  queued_.fetch_add(1, std::memory_order_relaxed);
  bool locked = at_once;
  for (int i = 0; i < kTriesBeforeSleep && !locked; ++i) locked = mutex_.try_lock();
  if (!locked) mutex_.lock();
  review_favour();
  queued_.fetch_sub(1, std::memory_order_relaxed);
  admitted_.fetch_add(1, std::memory_order_relaxed);
  overtakings_ = 0;
}

void TurnLock::review_favour() {
  using namespace std::chrono_literals;
  if (favourite_.load(std::memory_order_relaxed) != nullptr) {
    favourite_.store(nullptr, std::memory_order_seq_cst);
    // After the barrier, either the favourite sees that or we see it inside. If the kernel has
    // begun to refuse, time does the same: no store waits in a processor for this long.
    if (!membarrier()) std::this_thread::sleep_for(20ms);
    while (favourite_inside_.load(std::memory_order_acquire)) std::this_thread::sleep_for(50us);
  } else if (!has_had_favourite_) {
    run_ = std::exchange(last_holder_, this_thread()) == this_thread() ? run_ + 1 : 0;
    has_had_favourite_ = run_ == kRunForFavour;
    if (has_had_favourite_ && register_for_membarrier()) {
      favourite_.store(this_thread(), std::memory_order_relaxed);
    }
  }
  holds_mutex_ = true;
}

void TurnLock::unlock() {
  if (!holds_mutex_) {
    return favourite_inside_.store(false, std::memory_order_release);
  }
  holds_mutex_ = false;
  mutex_.unlock();
}

void TurnLock::unlock_mutex_fairly() {
  if (has_queue() && ++overtakings_ > kMostOvertakings) return hand_over();
  unlock();
}

void TurnLock::hand_over() {
  const std::uint32_t before = admitted_.load(std::memory_order_relaxed);
  unlock();
  while (admitted_.load(std::memory_order_relaxed) == before) std::this_thread::yield();
}

}  // namespace railmpi::engine
