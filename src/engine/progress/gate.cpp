#include "engine/progress/gate.hpp"

#include "base/system/membarrier.hpp"

namespace railmpi::engine {

Gate::Gate(bool use_membarrier) : has_membarrier_(use_membarrier && register_for_membarrier()) {
  contended_.store(!has_membarrier_, std::memory_order_relaxed);
}

bool Gate::try_take_over(const std::function<void()>& work) {
  if (inside_.load(std::memory_order_relaxed) != 0) return false;

  const std::scoped_lock lock(takeover_);
  contended_.store(true, std::memory_order_relaxed);
  // After the barrier, either the program sees `contended_` or we see `inside_`.
  if (has_membarrier_ && !membarrier()) {
    // Refused in mid-job. `contended_` stays set, so later entries take the lock.
    has_membarrier_ = false;
    return false;
  }
  const bool vacant = inside_.load(std::memory_order_acquire) == 0;
  if (vacant) work();
  contended_.store(!has_membarrier_, std::memory_order_release);
  return vacant;
}

void Gate::wait_for_service_thread() {
  // Whoever takes the lock after us sees `inside_`, and stays out.
  const std::scoped_lock lock(takeover_);
}

}  // namespace railmpi::engine
