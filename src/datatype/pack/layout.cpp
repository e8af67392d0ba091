#include "datatype/pack/layout.hpp"

#include <algorithm>
#include <vector>

#include "datatype/pack/block_table.hpp"

namespace railmpi::datatype {
namespace {

// One copy of a pattern of so few loops is written out, so that they can join their neighbours.
constexpr std::size_t kMostLoopsInlined = 4;

// A type that is built by appending nests as deep as it is long. From this depth it is balanced.
constexpr int kShallowDepth = 16;
constexpr std::size_t kMostLoopsUngrouped = 16;

Count bytes_in(const Loop& loop) { return loop.count * loop.size; }

bool continues(Displacement start, Count count, Displacement stride, Displacement next) {
  return __int128_t{start} + __int128_t{count} * stride == next;
}

// One copy of `body` as a loop that, with its count multiplied, gives copies `stride` apart.
Loop repeatable(const Pattern& body, Displacement stride) {
  if (body.only_loop() != nullptr) {
    Loop only = *body.only_loop();
    if (only.count == 1) only.stride = stride;
    if (continues(0, only.count, only.stride, stride)) return only;
  }
  return {0, 1, stride, body.size(), &body};
}

}  // namespace

Pattern::Pattern() = default;

Pattern::~Pattern() {
  if (const Pattern* made = unlisted_.load(std::memory_order_relaxed)) made->destroy();
}

[[gnu::noinline]] void Pattern::destroy() const { delete this; }

PatternPtr Pattern::of(std::span<const Loop> loops) {
  std::unique_ptr<Pattern> pattern(new Pattern);
  pattern->loops_.reserve(loops.size());
  for (const Loop& loop : loops) pattern->loops_.push_back(loop);
  pattern->sum_up();
  return PatternPtr(*pattern.release());
}

[[gnu::noinline]] const Pattern& Pattern::unlisted() const {
  const Pattern* made = unlisted_.load(std::memory_order_acquire);
  if (made != nullptr) return *made;

  PatternBuilder builder;
  builder.reserve(runs_);
  table_->add_runs_to(builder);
  builder.fold_last();
  builder.pattern_->sum_up();
  // Another thread may have been sooner.
  if (!unlisted_.compare_exchange_strong(made, builder.pattern_.get())) return *made;
  return *builder.pattern_.release();
}

void Pattern::sum_up() {
  if (loops_.capacity() > kUsualLoops && loops_.size() < loops_.capacity() / 4 * 3)
    loops_.shrink_to_fit();
  Count size = 0;
  Count runs = 0;
  for (Count* end = ends_.extend(loops_.size()); const Loop& loop : loops_) {
    *end++ = size += bytes_in(loop);
    runs += loop.count * (loop.body == nullptr ? 1 : loop.body->runs_);
    if (loop.body != nullptr) depth_ = std::max(depth_, loop.body->depth_ + 1);
  }
  size_ = size;
  runs_ = runs;
}

[[gnu::flatten]] void PatternBuilder::add_run(Displacement displacement, Count size) {
  if (size != 0) append({displacement, 1, 0, size});
}

[[gnu::flatten]] void PatternBuilder::add_runs(Displacement displacement, Count count,
                                               Displacement stride, Count size) {
  if (count == 1 || stride == size) return add_run(displacement, count * size);
  append({displacement, count, stride, size});
}

void PatternBuilder::add_copies(Displacement displacement, Count count, Displacement stride,
                                const Pattern& body) {
  if (count == 0 || body.size() == 0) return;
  if (const Loop* run = body.only_loop(); run != nullptr && run->is_run())
    return add_runs(checked_sum(run->displacement, displacement), count, stride, run->size);
  add_nested(displacement, count, stride, body);
}

[[gnu::noinline]] void PatternBuilder::add_nested(Displacement displacement, Count count,
                                                  Displacement stride, const Pattern& body) {
  const auto place = [&](Loop loop) {
    loop.displacement = checked_sum(loop.displacement, displacement);
    if (loop.body != nullptr) keep(*loop.body);
    append(loop);
  };
  if (count == 1 && !body.listed() && body.loops().size() <= kMostLoopsInlined) {
    std::ranges::for_each(body.loops(), place);
    return;
  }
  Loop loop = repeatable(body, stride);
  loop.count *= count;
  if (loop.body != nullptr) return place(loop);
  add_runs(checked_sum(loop.displacement, displacement), loop.count, loop.stride, loop.size);
}

[[gnu::noinline]] void PatternBuilder::add_all(const RunList& list) {
  pattern_->table_ = BlockTable::of(list);
  if (pattern_->table_ != nullptr) {
    pattern_->size_ = list.census.size;
    pattern_->runs_ = list.census.runs;
    return;
  }
  reserve(list.census.changes);
  list.for_each([this, lowest = list.lowest()](Displacement place, Count size) {
    add_run(lowest + place, size);
  });
}

PatternPtr PatternBuilder::finish() {
  if (pattern_->listed()) return PatternPtr(*pattern_.release());
  fold_last();
  pattern_->sum_up();
  return pattern_->depth_ > kShallowDepth ? balanced(pattern_->loops_) : seal();
}

// No deep body of the result holds over half of its data, which bounds the depth.
[[gnu::noinline]] PatternPtr PatternBuilder::balanced(std::span<const Loop> given) {
  Count total = 0;
  for (const Loop& loop : given) total += bytes_in(loop);
  const auto heavy = std::ranges::find_if(given, [&](const Loop& loop) {
    return loop.body != nullptr && loop.body->depth() >= kShallowDepth && loop.size > total / 2;
  });
  if (heavy == given.end()) return exactly(given);

  std::vector<Loop> loops(given.begin(), heavy);
  for (Loop loop : heavy->body->loops()) {
    loop.displacement = checked_sum(loop.displacement, heavy->displacement);
    loops.push_back(loop);
  }
  loops.insert(loops.end(), heavy + 1, given.end());
  if (loops.size() <= kMostLoopsUngrouped) return exactly(loops);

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
  return exactly(groups);
}

PatternPtr PatternBuilder::exactly(std::span<const Loop> loops) {
  PatternBuilder builder;
  builder.reserve(loops.size());
  for (const Loop& loop : loops) {
    if (loop.body != nullptr) builder.keep(*loop.body);
    builder.pattern_->loops_.push_back(loop);
  }
  builder.pattern_->sum_up();
  return builder.seal();
}

void PatternBuilder::keep(const Pattern& body) {
  auto& bodies = pattern_->bodies_;
  if (bodies.empty() || bodies.back().get() != &body) bodies.push_back(PatternPtr(body));
}

// A run may still grow, so it is folded only when the next loop turns out not to touch it.
void PatternBuilder::append(const Loop& loop) {
  auto& loops = pattern_->loops_;
  if (!loops.empty() && loops.back().is_run() && loop.is_run() &&
      continues(loops.back().displacement, 1, loops.back().size, loop.displacement)) {
    loops.back().size += loop.size;
    return;
  }
  fold_last();
  loops.push_back(loop);
}

// Makes the last loop a part of the one before it, if it keeps that one's step.
inline void PatternBuilder::fold_last() {
  auto& loops = pattern_->loops_;
  if (loops.size() < 2) return;
  const Loop& last = loops.back();
  Loop& before = loops.end()[-2];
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

PatternPtr PatternBuilder::seal() {
  if (pattern_->loops_.size() > 1) pattern_->table_ = BlockTable::of(*pattern_);
  return PatternPtr(*pattern_.release());
}

Layout::Layout(const Pattern& pattern, Displacement extent)
    : pattern_(&pattern), elements_(repeatable(pattern, extent)) {}

}  // namespace railmpi::datatype
