#include "datatype/pack/runs.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace railmpi::datatype {
namespace {

void append(std::vector<Series>& runs, const Series& next) {
  if (next.count == 1 && !runs.empty() && runs.back().count == 1 &&
      runs.back().back().end() == next.start) {
    runs.back().size += next.size;
  } else {
    runs.push_back(next);
  }
}

void collect(const Loop& loop, Displacement origin, Count offset, Count size,
             std::vector<Series>& runs);

void collect(const Pattern& pattern, Displacement origin, Count offset, Count size,
             std::vector<Series>& runs) {
  for (auto [loop, skipped] = pattern.loop_at(offset); size != 0; ++loop, skipped = 0) {
    const Count part = std::min(size, loop->count * loop->size - skipped);
    collect(*loop, origin, skipped, part, runs);
    size -= part;
  }
}

void collect(const Loop& loop, Displacement origin, Count offset, Count size,
             std::vector<Series>& runs) {
  origin += loop.displacement;
  if (loop.body == nullptr && loop.stride == loop.size)
    return append(runs, {origin + offset, size});

  for (Count copy = offset / loop.size, skipped = offset % loop.size; size != 0; skipped = 0) {
    const Displacement at = origin + copy * loop.stride;
    const Count part = std::min(size, loop.size - skipped);
    const Count copies = loop.body == nullptr && part == loop.size ? size / part : 1;
    if (loop.body == nullptr) {
      append(runs, {at + skipped, part, copies, loop.stride});
    } else {
      collect(*loop.body, at, skipped, part, runs);
    }
    size -= copies * part;
    copy += copies;
  }
}

// Of a sequence of runs.
struct Outline {
  Displacement first_start;
  Displacement last_start;
  Displacement last_end;
  Order order;

  // The order of this sequence and one that starts at `next`.
  Order before(Displacement next) const {
    if (next < last_start) return Order::kBackward;
    return next < last_end ? std::min(order, Order::kOverlapping) : order;
  }
};

// Remembers each pattern, since one may be shared at every level of nesting.
class Outliner {
 public:
  Outline of(const Pattern& pattern) {
    if (const auto known = known_.find(&pattern); known != known_.end()) return known->second;
    Outline all = of(pattern.loops().front());
    for (const Loop& loop : pattern.loops().subspan(1)) {
      const Outline next = of(loop);
      all = {all.first_start, next.last_start, next.last_end,
             std::min(all.before(next.first_start), next.order)};
    }
    return known_[&pattern] = all;
  }

 private:
  Outline of(const Loop& loop) {
    const Outline one =
        loop.body != nullptr ? of(*loop.body) : Outline{0, 0, loop.size, Order::kForward};
    const Displacement last = loop.displacement + (loop.count - 1) * loop.stride;
    return {loop.displacement + one.first_start, last + one.last_start, last + one.last_end,
            loop.count > 1 ? one.before(one.first_start + loop.stride) : one.order};
  }

  std::unordered_map<const Pattern*, Outline> known_;
};

}  // namespace

Loop strip_at(const Layout& layout, Count offset) {
  Displacement at = 0;
  for (const Loop* loop = &layout.elements();;) {
    const Count copy = offset / loop->size;
    at += loop->displacement + copy * loop->stride;
    offset %= loop->size;
    if (loop->body != nullptr) {
      std::tie(loop, offset) = loop->body->loop_at(offset);
    } else if (offset != 0) {
      return {.displacement = at + offset, .size = loop->size - offset};
    } else {
      const bool endless = loop == &layout.elements();
      return {at, endless ? std::numeric_limits<Count>::max() : loop->count - copy, loop->stride,
              loop->size};
    }
  }
}

Displacement locate(const Layout& layout, Count offset) {
  return strip_at(layout, offset).displacement;
}

std::vector<Series> series_of(const Layout& layout, Displacement origin, Count offset, Count size) {
  std::vector<Series> runs;
  if (size != 0) collect(layout.elements(), origin, offset, size, runs);
  return runs;
}

Order order_of(const Pattern& pattern) {
  return pattern.size() == 0 ? Order::kForward : Outliner().of(pattern).order;
}

}  // namespace railmpi::datatype
