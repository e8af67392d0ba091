#include "datatype/layout.hpp"

#include <algorithm>

namespace railmpi::datatype {
namespace {

// One copy of a pattern of so few loops is written out, so that they can join their neighbours.
constexpr std::size_t kMostLoopsInlined = 4;

bool continues(Displacement start, Count count, Displacement stride, Displacement next) {
  return __int128_t{start} + __int128_t{count} * stride == next;
}

// One copy of `body` as a loop that, with its count multiplied, gives copies `stride` apart.
Loop repeatable(const Pattern& body, Displacement stride) {
  if (body.loops.size() == 1) {
    Loop only = body.loops.front();
    if (only.count == 1) only.stride = stride;
    if (continues(0, only.count, only.stride, stride)) return only;
  }
  return {0, 1, stride, body.size(), &body};
}

// Makes the last loop a part of the one before it, if it keeps that one's step.
void fold_last(std::vector<Loop>& loops) {
  if (loops.size() < 2) return;
  const Loop& last = loops.back();
  Loop& before = loops[loops.size() - 2];
  if (last.size != before.size || last.body != before.body) return;

  const Displacement stride = before.count == 1
                                  ? checked_difference(last.displacement, before.displacement)
                                  : before.stride;
  if (last.count > 1 && last.stride != stride) return;
  if (!continues(before.displacement, before.count, stride, last.displacement)) return;
  before.stride = stride;
  before.count += last.count;
  loops.pop_back();
}

}  // namespace

void PatternBuilder::add_run(Displacement displacement, Count size) {
  if (size != 0) append({displacement, 1, 0, size});
}

void PatternBuilder::add_copies(Displacement displacement, Count count, Displacement stride,
                                const PatternPtr& body) {
  if (count == 0 || body->loops.empty()) return;
  const auto place = [&](Loop loop) {
    loop.displacement = checked_sum(loop.displacement, displacement);
    if (loop.body != nullptr) keep(body);
    append(loop);
  };
  if (count == 1 && body->loops.size() <= kMostLoopsInlined) {
    std::for_each(body->loops.begin(), body->loops.end(), place);
    return;
  }
  Loop loop = repeatable(*body, stride);
  loop.count *= count;
  if (loop.body == nullptr && loop.stride == loop.size) {
    loop = {loop.displacement, 1, 0, loop.count * loop.size};
  }
  place(loop);
}

PatternPtr PatternBuilder::finish() {
  fold_last(pattern_.loops);
  pattern_.loops.shrink_to_fit();
  pattern_.ends.reserve(pattern_.loops.size());
  for (const Loop& loop : pattern_.loops) {
    pattern_.ends.push_back(pattern_.size() + loop.count * loop.size);
  }
  return std::make_shared<const Pattern>(std::move(pattern_));
}

// A run may still grow, so it is folded only when the next loop turns out not to touch it.
void PatternBuilder::append(const Loop& loop) {
  std::vector<Loop>& loops = pattern_.loops;
  if (!loops.empty() && loops.back().is_run() && loop.is_run() &&
      continues(loops.back().displacement, 1, loops.back().size, loop.displacement)) {
    loops.back().size += loop.size;
    return;
  }
  fold_last(loops);
  loops.push_back(loop);
}

void PatternBuilder::keep(const PatternPtr& body) {
  if (pattern_.bodies.empty() || pattern_.bodies.back() != body) pattern_.bodies.push_back(body);
}

Layout::Layout(PatternPtr pattern, Displacement extent)
    : pattern_(std::move(pattern)), elements_(repeatable(*pattern_, extent)) {}

}  // namespace railmpi::datatype
