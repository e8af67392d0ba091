#include "engine/progress/progress_lock.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/system/membarrier.hpp"

namespace railmpi::engine {
namespace {

using namespace std::chrono_literals;

// Each hand-over may cost a switch of threads, so a busy thread is left to make a run of calls.
constexpr int kMostOvertakings = 64;
// Most holds are shorter than going to sleep and waking.
constexpr int kTriesBeforeSleep = 100;
// It is more calls than a thread makes that only sets MPI up for another. Each revocation doubles
// it, so threads that alternate soon stop paying for membarriers.
constexpr int kRunForBias = 128;
constexpr int kMostDoublings = 11;
constexpr int kTriesBeforeEnding = 1000;
// The owner wakes nobody as it leaves.
constexpr Duration kPauseBetweenLooks = 50us;

}  // namespace

// Lets a condition variable, or a scope, give up the lock without waking the sleepers.
class ProgressLock::Interruption : NonCopyable {
 public:
  explicit Interruption(ProgressLock& lock) : lock_(lock), call_(lock.call) {}
  ~Interruption() {
    if (!lock_.is_held_by_this_thread()) lock();
  }

  void unlock() { nesting_ = lock_.suspend(); }
  void lock() { lock_.resume(call_, nesting_); }

 private:
  ProgressLock& lock_;
  const char* call_;
  std::size_t nesting_ = 0;
};

ProgressLock::Release::Release(ProgressLock& lock) {
  if (!lock.is_held_by_this_thread()) return;
  lock_ = &lock;
  call_ = lock.call;
  lock.wake_sleepers();
  nesting_ = lock.suspend();
}

ProgressLock::Release::~Release() {
  if (lock_ != nullptr) lock_->resume(call_, nesting_);
}

bool ProgressLock::is_held_by_this_thread() const {
  return holds_mutex() ||
         (owner_.load(std::memory_order_relaxed) == this_thread() && owner_is_inside());
}

bool ProgressLock::owner_is_inside() const {
  return owner_.load(std::memory_order_relaxed) != nullptr &&
         idle_owner_.load(std::memory_order_acquire) == nullptr;
}

void ProgressLock::lock_slowly() {
  if (is_held_by_this_thread()) {
    ++slow_holds_;
    return;
  }
  const auto is_biased = [this] {
    return owner_.load(std::memory_order_relaxed) != nullptr &&
           !revoked_.load(std::memory_order_relaxed);
  };
  const auto is_owner = [this] { return owner_.load(std::memory_order_relaxed) == this_thread(); };
  if (bool locked = mutex_.try_lock(); !locked || is_biased()) {
    ++waiters_;
    for (int i = 0; i < kTriesBeforeSleep && !locked; ++i) locked = mutex_.try_lock();
    if (!locked) mutex_.lock();
    if (!is_owner() && revoke_bias()) {
      revocations_ = std::min(revocations_ + 1, kMostDoublings);
      while (owner_is_inside()) std::this_thread::sleep_for(kPauseBetweenLooks);
    }
    note_admission();
  }
  if (is_owner()) {
    idle_owner_.store(nullptr, std::memory_order_relaxed);
    // If only the service thread was in the way, the bias is back.
    if (is_biased()) return mutex_.unlock();
    owner_.store(nullptr, std::memory_order_relaxed);
  }
  holder_.store(this_thread(), std::memory_order_relaxed);
  slow_holds_ = 1;
}

void ProgressLock::lock_before_ending() {
  if (is_held_by_this_thread()) return;
  ++waiters_;
  bool is_free = false;
  for (int i = 0; i < kTriesBeforeEnding && !(is_free = mutex_.try_lock()); ++i)
    std::this_thread::sleep_for(1ms);
  if (is_free) mutex_.unlock();
  --waiters_;
  if (is_free) lock();
}

void ProgressLock::unlock_slowly() {
  if (slow_holds_ > 1 || !holds_mutex()) {
    --slow_holds_;
    return;
  }
  wake_sleepers();
  const bool has_waiters = waiters_.load(std::memory_order_relaxed) != 0;
  const bool hands_over = has_waiters && ++overtakings_ > kMostOvertakings;
  const std::uint32_t admitted = admitted_.load(std::memory_order_relaxed);
  if (!has_waiters) consider_bias();
  suspend();
  if (hands_over) await_admission(admitted);
}

// Says whether there was a bias. If so, the owner may still be inside, but cannot enter again.
bool ProgressLock::revoke_bias() {
  if (owner_.load(std::memory_order_relaxed) == nullptr || revoked_.exchange(true)) return false;
  // After the barrier, either the owner sees `revoked_` or we see that it is inside. If the kernel
  // has begun to refuse, time does the same: no store waits in a processor for this long.
  if (!membarrier()) {
    may_bias_ = false;
    std::this_thread::sleep_for(20ms);
  }
  return true;
}

// An owner wakes no sleepers as it leaves, so there must be none.
void ProgressLock::consider_bias() {
  const bool is_alone = std::exchange(last_holder_, this_thread()) == this_thread() &&
                        sleepers_.load(std::memory_order_relaxed) == 0 &&
                        owner_.load(std::memory_order_relaxed) == nullptr;
  run_ = is_alone && may_bias_ ? run_ + 1 : 0;
  if (run_ < kRunForBias << revocations_) return;
  may_bias_ = register_for_membarrier();
  if (!may_bias_) return;
  revoked_.store(false, std::memory_order_relaxed);
  idle_owner_.store(this_thread(), std::memory_order_relaxed);
  owner_.store(this_thread(), std::memory_order_relaxed);
}

void ProgressLock::note_admission() {
  --waiters_;
  ++admitted_;
  overtakings_ = 0;
}

// The service thread may give up waiting.
void ProgressLock::await_admission(std::uint32_t admitted) {
  while (admitted_ == admitted && waiters_ != 0) std::this_thread::yield();
}

void ProgressLock::step_aside() {
  const std::uint32_t admitted = admitted_.load(std::memory_order_relaxed);
  Interruption interruption(*this);
  interruption.unlock();
  await_admission(admitted);
}

std::size_t ProgressLock::suspend() {
  const std::size_t holds = std::exchange(slow_holds_, 0);
  if (!holds_mutex()) {
    idle_owner_.store(this_thread(), std::memory_order_release);
    return holds;
  }
  holder_.store(nullptr, std::memory_order_relaxed);
  mutex_.unlock();
  return holds - 1;
}

void ProgressLock::resume(const char* interrupted, std::size_t nesting) {
  lock();
  slow_holds_ += nesting;
  call = interrupted;
}

bool ProgressLock::try_run(Duration patience, const std::function<void()>& work) {
  const bool waits = patience != Duration();
  // A look spares a busy owner the membarrier.
  if (sleepers_ != 0 || (!waits && owner_is_inside())) return false;

  const Instant deadline = std::chrono::steady_clock::now() + patience;
  const auto in_time = [&](const auto& condition) {
    while (!condition()) {
      if (std::chrono::steady_clock::now() >= deadline) return false;
      std::this_thread::sleep_for(kPauseBetweenLooks);
    }
    return true;
  };
  if (waits) ++waiters_;
  std::unique_lock held(mutex_, std::defer_lock);
  const bool revoked = in_time([&] { return held.try_lock(); }) && revoke_bias();
  const bool entered = held && in_time([&] { return !owner_is_inside(); });
  if (waits && held) note_admission();
  if (waits && !held) --waiters_;

  const bool runs = entered && sleepers_ == 0;
  if (runs) work();
  if (revoked && (may_bias_ || !entered)) revoked_.store(false, std::memory_order_release);
  return runs;
}

void ProgressLock::wake_sleepers() {
  if (sleepers_.load(std::memory_order_relaxed) == 0) return;
  woken_.notify_all();
  if (alarm_ != nullptr && !std::exchange(alarm_rung_, true)) eventfd_write(alarm_->get(), 1);
}

bool ProgressLock::sleep(const SystemLoop& loop, const Fd& alarm, Duration patience) {
  ++sleepers_;
  // A signal handler cannot wait for the watcher that it has interrupted.
  if (alarm_ != nullptr && watcher_ != this_thread()) {
    Interruption interruption(*this);
    // The watcher chose its own patience before this thread's work was there.
    if (patience == kForever) {
      woken_.wait(interruption);
    } else {
      woken_.wait_for(interruption, patience);
    }
    --sleepers_;
    return false;
  }
  alarm_ = &alarm;
  watcher_ = this_thread();
  const bool has_events = [&] {
    Interruption interruption(*this);
    interruption.unlock();
    return loop.wait(patience, alarm);
  }();
  alarm_ = nullptr;
  if (eventfd_t count = 0; std::exchange(alarm_rung_, false)) eventfd_read(alarm.get(), &count);
  --sleepers_;
  // Another must watch if this thread now stays awake.
  wake_sleepers();
  return has_events;
}

}  // namespace railmpi::engine
