#include "mpi/rma/memory.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>

#include "datatype/reduce/kernels.hpp"

namespace railmpi::mpi::window {
namespace {

static_assert(std::atomic<std::uint32_t>::is_always_lock_free, "processes share these");

// The rest of the word counts the holders of a shared lock.
constexpr std::uint32_t kExclusive = 1U << 31;
constexpr std::uint32_t kQueue = 1U << 30;

// After so many the holder has probably lost its processor.
constexpr int kSpins = 1000;
// How much is updated under one taking of the lock.
constexpr std::size_t kBatch = 8 * kKiB;

using Scratch = std::array<std::byte, kBatch>;

std::uint32_t weight_of(LockKind kind) { return kind == LockKind::kExclusive ? kExclusive : 1; }

// Some of a buffer's packed bytes: where they are if they are in one run, and else a copy.
std::byte* packed(const Buffer& buffer, std::size_t offset, std::size_t size, Scratch& scratch) {
  if (buffer.contiguous()) return buffer.base + offset;
  buffer.pack(offset, {scratch.data(), size});
  return scratch.data();
}

}  // namespace

bool Locks::try_lock(LockKind kind, bool overtake) {
  const std::uint32_t holders = kind == LockKind::kExclusive ? ~kQueue : kExclusive;
  const std::uint32_t obstacles = overtake ? holders : holders | kQueue;
  std::uint32_t word = holders_.load();
  while ((word & obstacles) == 0) {
    if (holders_.compare_exchange_weak(word, word + weight_of(kind))) return true;
  }
  return false;
}

bool Locks::held(LockKind kind) const {
  return (holders_.load() & (kind == LockKind::kExclusive ? kExclusive : kQueue - 1)) != 0;
}

bool Locks::unlock(LockKind kind) { return (holders_.fetch_sub(weight_of(kind)) & kQueue) != 0; }

void Locks::mark_queue(bool exists) {
  if (exists) {
    holders_.fetch_or(kQueue);
  } else {
    holders_.fetch_and(~kQueue);
  }
}

void Locks::lock() {
  while (updating_.exchange(true, std::memory_order_acquire)) {
    for (int spins = kSpins; updating_.load(std::memory_order_relaxed);) {
      if (spins == 0) {
        std::this_thread::yield();
      } else {
        --spins;
      }
    }
  }
}

Arithmetic::Arithmetic(datatype::Operation operation, datatype::Predefined basic)
    : operation(operation), basic(basic) {
  const datatype::Description& type = datatype::describe(basic);
  kernel = datatype::find_kernel(operation, type);
  unit = datatype::size_of(type.value) + datatype::size_of(type.second);
  if (kernel == nullptr || unit == 0) {
    fail(ErrorClass::kOp, "{} is not defined for {}", datatype::name_of(operation), type.name);
  }
}

void accumulate(Locks& locks, const Arithmetic& arithmetic, const Buffer& operand,
                const Buffer& place, const Buffer& former, Stretch stretch) {
  Scratch operand_scratch;
  Scratch place_scratch;
  const std::size_t size = stretch.end - stretch.begin;
  const std::size_t batch = size <= kBatch ? size : kBatch - kBatch % arithmetic.unit;
  for (std::size_t offset = stretch.begin; offset < stretch.end; offset += batch) {
    const std::size_t now = std::min(batch, stretch.end - offset);
    const std::scoped_lock updating(locks);
    std::byte* values = packed(place, offset, now, place_scratch);
    if (former.size != 0) former.unpack(offset, {values, now});
    if (!arithmetic.takes_operand()) continue;
    arithmetic.kernel(packed(operand, offset, now, operand_scratch), values, values, now);
    if (!place.contiguous()) place.unpack(offset, {values, now});
  }
}

void compare_and_swap(Locks& locks, ByteView desired, ByteView expected, std::byte* place,
                      std::byte* former) {
  const std::size_t size = desired.size();
  // Programs use one variable for what they expect and what they find.
  std::array<std::byte, kLargestSwap> found;
  {
    const std::scoped_lock updating(locks);
    std::memcpy(found.data(), place, size);
    if (std::memcmp(found.data(), expected.data(), size) == 0) {
      std::memcpy(place, desired.data(), size);
    }
  }
  std::memcpy(former, found.data(), size);
}

bool Regions::add(Displacement start, Displacement size) {
  if (size == 0) {
    empty_.insert(start);
    return true;
  }
  const Displacement end = datatype::checked_sum(start, size);
  const auto next = ends_.lower_bound(end);
  if (next != ends_.begin() && std::prev(next)->second > start) return false;
  ends_.emplace_hint(next, start, end);
  return true;
}

bool Regions::remove(Displacement start) {
  const auto empty = empty_.find(start);
  if (empty == empty_.end()) return ends_.erase(start) != 0;
  empty_.erase(empty);
  return true;
}

bool Regions::cover(__int128_t start, __int128_t end) const {
  if (start != static_cast<Displacement>(start)) return false;
  auto region = ends_.upper_bound(static_cast<Displacement>(start));
  if (region == ends_.begin()) return false;
  Displacement reach = std::prev(region)->second;
  for (; reach < end && region != ends_.end() && region->first == reach; ++region) {
    reach = region->second;
  }
  return reach >= end;
}

}  // namespace railmpi::mpi::window
