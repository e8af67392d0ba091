// The compiled form of a type map: where its bytes are, with no regard to what they mean.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>

#include "base/objects/ref.hpp"
#include "base/objects/small_vector.hpp"
#include "base/objects/spares.hpp"
#include "datatype/pack/block_list.hpp"

namespace railmpi::datatype {

class BlockTable;
class Pattern;
using PatternPtr = Ref<const Pattern>;

// `count` copies, `stride` bytes apart, of `size` bytes of data: those that `body` picks out, or
// consecutive ones if there is no body.
struct Loop {
  Displacement displacement = 0;
  Count count = 1;
  Displacement stride = 0;
  Count size = 0;
  const Pattern* body = nullptr;

  bool is_run() const { return count == 1 && body == nullptr; }
};

// A sequence of loops, none of them empty. Any threads may share it.
//
// That of an irregular indexed type is *listed*: it is made with only its table, which is all that
// a message needs, and works its loops out when they are first asked for.
class Pattern final : NonCopyable, public MadeInSpares<Pattern> {
 public:
  // Loops with no bodies, as they are.
  static PatternPtr of(std::span<const Loop>);
  ~Pattern();

  std::span<const Loop> loops() const { return with_loops().loops_; }
  // The loop that holds a byte of its stream, and the byte's place in that loop's stream.
  std::pair<const Loop*, Count> loop_at(Count offset) const {
    const Pattern& whole = with_loops();
    const auto index = std::ranges::upper_bound(whole.ends_, offset) - whole.ends_.begin();
    return {&whole.loops_[index], index == 0 ? offset : offset - whole.ends_[index - 1]};
  }
  // Null unless it has just one.
  const Loop* only_loop() const { return loops_.size() == 1 ? loops_.begin() : nullptr; }
  // The same bytes in a form that is quicker to copy, if they are in many short runs.
  const BlockTable* table() const { return table_.get(); }
  bool listed() const { return loops_.empty() && size_ != 0; }

  Count size() const { return size_; }
  // How many runs its loops and their bodies come to.
  Count runs() const { return runs_; }
  // The levels of bodies below it. It is under 100, so a walk may recurse.
  int depth() const { return depth_; }

  // Most patterns only ever have one owner, which needs no locked instruction.
  void retain() const {
    if (references_.load(std::memory_order_relaxed) == 0)
      return references_.store(1, std::memory_order_relaxed);
    references_.fetch_add(1, std::memory_order_relaxed);
  }
  void release() const {
    if (references_.load(std::memory_order_acquire) == 1 ||
        references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      destroy();
    }
  }

 private:
  friend class PatternBuilder;
  static constexpr std::size_t kUsualLoops = 4;

  Pattern();
  const Pattern& with_loops() const { return listed() ? unlisted() : *this; }
  [[gnu::cold]] const Pattern& unlisted() const;
  void sum_up();
  void destroy() const;

  Count size_ = 0;
  Count runs_ = 0;
  int depth_ = 0;
  mutable std::atomic<std::size_t> references_ = 0;
  std::unique_ptr<const BlockTable> table_;
  SmallVector<Loop, kUsualLoops> loops_;
  // Where each loop ends in the packed stream.
  SmallVector<Count, kUsualLoops> ends_;
  // Owns the loops' bodies, which other patterns may share.
  SmallVector<PatternPtr, 1> bodies_;
  // It owns this.
  mutable std::atomic<const Pattern*> unlisted_ = nullptr;
};

// Makes a pattern with few loops: it joins runs that touch, turns evenly spaced ones into a loop,
// and fuses a loop with its body. Displacements and sizes are known not to overflow.
class PatternBuilder {
 public:
  PatternBuilder() : pattern_(new Pattern) {}

  void reserve(std::size_t loops) { pattern_->loops_.reserve(loops); }
  void add_run(Displacement, Count size);
  void add_runs(Displacement, Count count, Displacement stride, Count size);
  void add_copies(Displacement, Count count, Displacement stride, const Pattern& body);
  // The builder is given nothing else.
  void add_all(const RunList&);
  PatternPtr finish();

 private:
  friend class Pattern;

  static PatternPtr balanced(std::span<const Loop>);
  static PatternPtr exactly(std::span<const Loop>);
  void add_nested(Displacement, Count count, Displacement stride, const Pattern& body);
  void keep(const Pattern& body);
  void append(const Loop&);
  void fold_last();
  PatternPtr seal();

  std::unique_ptr<Pattern> pattern_;
};

// An endless array of one pattern.
class Layout {
 public:
  // The pattern outlives it.
  Layout(const Pattern&, Displacement extent);
  Layout(PatternPtr pattern, Displacement extent) : Layout(*pattern, extent) {
    owner_ = std::move(pattern);
  }

  const Pattern* pattern() const { return pattern_; }
  // The array as a loop, whose count means nothing.
  const Loop& elements() const { return elements_; }

 private:
  const Pattern* pattern_;
  Loop elements_;
  PatternPtr owner_;
};

}  // namespace railmpi::datatype
