// Two cells that a pair of ranks pass back and forth, for frames that fit one.
//
// A frame in a ring moves its line twice: to the writer, and back to the reader, which polls it. A
// rank that answers in the cell that it has just read still has that line, so it moves once. There
// are two, for ranks that both send at once. One that has neither uses the ring.
#pragma once

#include <utility>

#include "base/system/spin.hpp"
#include "transport/shm/ring.hpp"

namespace railmpi::transport::shm {

// Each rank has one for each other.
struct alignas(kApart) Shuttle {
  Cell cell;
};

// A shuttle's stamp counts all of its writer's frames since it got a private ring, which puts them
// in order with those in the ring. The lowest bits tell the two ranks apart.
class ShuttleStamps {
 public:
  ShuttleStamps() = default;
  ShuttleStamps(std::size_t writer, std::size_t reader) : base_(writer < reader ? 1 : 2) {}

  // For the next frame, when the ring's next cell would have `ring_stamp`.
  [[gnu::always_inline]] std::uint32_t next(std::uint32_t ring_stamp) const {
    return base_ + kStep * ring_stamp;
  }
  [[gnu::always_inline]] void count() { base_ += kStep; }
  bool is_at_multiple_of(std::uint32_t shuttles) const { return base_ / kStep % shuttles == 0; }

 private:
  static constexpr std::uint32_t kStep = 4;

  std::uint32_t base_ = 1;
};

// Those of a pair that one of the ranks may write.
class HeldShuttles {
 public:
  bool empty() const { return last_ == nullptr; }
  [[gnu::always_inline]] Cell& take() { return *std::exchange(last_, std::exchange(other_, {})); }
  [[gnu::always_inline]] void keep(Cell& cell) { other_ = std::exchange(last_, &cell); }
  // Now and then, since an old stamp would seem new again when the count wraps. To clear each as it
  // is read would cost its line another move, as its writer goes on looking at it.
  void clear_stamps() {
    for (Cell* cell : {last_, other_}) {
      if (cell != nullptr) cell->stamp.store(0, std::memory_order_relaxed);
    }
  }

 private:
  Cell* last_ = nullptr;
  Cell* other_ = nullptr;
};

// The shuttle that a rank has sent since it last polled, if any.
struct Departure {
  const Cell* cell = nullptr;
  Moment moment = Moment::now();
};

}  // namespace railmpi::transport::shm
