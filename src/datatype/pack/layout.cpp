#include "datatype/pack/layout.hpp"

#include <algorithm>

#include "datatype/pack/block_table.hpp"

namespace railmpi::datatype {
namespace {

// One copy of a pattern of so few loops is written out, so that they can join their neighbours.
constexpr std::size_t kMostLoopsInlined = 4;

// A type that is built by appending nests as deep as it is long. From this depth it is balanced.
constexpr int kShallowDepth = 16;
constexpr std::size_t kMostLoopsUngrouped = 16;

void keep(std::vector<PatternPtr>& owners, const Pattern& body) {
  if (owners.empty() || owners.back().get() != &body) owners.push_back(body.shared_from_this());
}

Count bytes_in(const Loop& loop) { return loop.count * loop.size; }

PatternPtr pattern_of(std::vector<Loop> loops) {
  const auto pattern = std::make_shared<Pattern>();
  pattern->loops = std::move(loops);
  if (pattern->loops.size() < pattern->loops.capacity() / 4 * 3) pattern->loops.shrink_to_fit();
  pattern->ends.resize(pattern->loops.size());
  Count size = 0;
  Count runs = 0;
  for (auto end = pattern->ends.begin(); const Loop& loop : pattern->loops) {
    *end++ = size += bytes_in(loop);
    runs += loop.count * (loop.body == nullptr ? 1 : loop.body->runs);
    if (loop.body == nullptr) continue;
    keep(pattern->bodies, *loop.body);
    pattern->depth = std::max(pattern->depth, loop.body->depth + 1);
  }
  pattern->runs = runs;
  pattern->table = BlockTable::of(*pattern);
  return pattern;
}

// No deep body of the result holds over half of its data, which bounds the depth.
PatternPtr balanced(std::vector<Loop> loops) {
  Count total = 0;
  for (const Loop& loop : loops) total += bytes_in(loop);
  const auto heavy = std::ranges::find_if(loops, [&](const Loop& loop) {
    return loop.body != nullptr && loop.body->depth >= kShallowDepth && loop.size > total / 2;
  });
  if (heavy == loops.end()) return pattern_of(std::move(loops));

  std::vector<Loop> inner = heavy->body->loops;
  for (Loop& loop : inner) loop.displacement = checked_sum(loop.displacement, heavy->displacement);
  loops.insert(loops.erase(heavy), inner.begin(), inner.end());
  if (loops.size() <= kMostLoopsUngrouped) return pattern_of(std::move(loops));

  // The next append copies these loops again, so neighbours are put into a few groups.
  std::vector<Loop> groups;
  std::vector<PatternPtr> bodies;
  for (auto first = loops.begin(), end = first; first != loops.end(); first = end) {
    Count size = bytes_in(*end++);
    while (end != loops.end() && size + bytes_in(*end) <= total / 4) size += bytes_in(*end++);
    if (end - first == 1) {
      groups.push_back(*first);
    } else {
      groups.push_back({.size = size, .body = bodies.emplace_back(balanced({first, end})).get()});
    }
  }
  return pattern_of(std::move(groups));
}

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

[[gnu::flatten]] void PatternBuilder::add_run(Displacement displacement, Count size) {
  if (size != 0) append({displacement, 1, 0, size});
}

void PatternBuilder::add_runs(Displacement displacement, Count count, Displacement stride,
                              Count size) {
  if (count == 1 || stride == size) return add_run(displacement, count * size);
  append({displacement, count, stride, size});
}

void PatternBuilder::add_copies(Displacement displacement, Count count, Displacement stride,
                                const PatternPtr& body) {
  if (count == 0 || body->loops.empty()) return;
  const auto place = [&](Loop loop) {
    loop.displacement = checked_sum(loop.displacement, displacement);
    if (loop.body != nullptr) keep(sources_, *body);
    append(loop);
  };
  if (count == 1 && body->loops.size() <= kMostLoopsInlined) {
    std::for_each(body->loops.begin(), body->loops.end(), place);
    return;
  }
  Loop loop = repeatable(*body, stride);
  loop.count *= count;
  if (loop.body != nullptr) return place(loop);
  add_runs(checked_sum(loop.displacement, displacement), loop.count, loop.stride, loop.size);
}

PatternPtr PatternBuilder::finish() {
  fold_last(loops_);
  return sources_.empty() ? pattern_of(std::move(loops_)) : balanced(std::move(loops_));
}

// A run may still grow, so it is folded only when the next loop turns out not to touch it.
void PatternBuilder::append(const Loop& loop) {
  if (!loops_.empty() && loops_.back().is_run() && loop.is_run() &&
      continues(loops_.back().displacement, 1, loops_.back().size, loop.displacement)) {
    loops_.back().size += loop.size;
    return;
  }
  fold_last(loops_);
  // Unlike push_back(), this lets an inlined caller keep the loop in registers.
  loops_.emplace_back() = loop;
}

Layout::Layout(PatternPtr pattern, Displacement extent)
    : pattern_(std::move(pattern)), elements_(repeatable(*pattern_, extent)) {}

}  // namespace railmpi::datatype
