// The compiled form of a type map: where its bytes are, with no regard to what they mean.
#pragma once

#include <memory>
#include <vector>

#include "datatype/numbers.hpp"

namespace railmpi::datatype {

class BlockTable;
struct Pattern;
using PatternPtr = std::shared_ptr<const Pattern>;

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

// A sequence of loops, none of them empty.
struct Pattern : std::enable_shared_from_this<Pattern> {
  std::vector<Loop> loops;
  // Where each loop ends in the packed stream.
  std::vector<Count> ends;
  // Owns the loops' bodies, which other patterns may share.
  std::vector<PatternPtr> bodies;
  // The levels of bodies below it. It is under 100, so a walk may recurse.
  int depth = 0;
  // How many runs its loops and their bodies come to. Zero if nobody counted them.
  Count runs = 0;
  // The same bytes in a form that is quicker to copy, if they are in many short runs.
  std::shared_ptr<const BlockTable> table;

  Count size() const { return ends.empty() ? 0 : ends.back(); }
};

// Makes a pattern with few loops: it joins runs that touch, turns evenly spaced ones into a loop,
// and fuses a loop with its body. Displacements and sizes are known not to overflow.
class PatternBuilder {
 public:
  void reserve(std::size_t loops) { loops_.reserve(loops); }
  void add_run(Displacement, Count size);
  void add_runs(Displacement, Count count, Displacement stride, Count size);
  void add_copies(Displacement, Count count, Displacement stride, const PatternPtr& body);
  PatternPtr finish();

 private:
  void append(const Loop&);

  std::vector<Loop> loops_;
  // These own the bodies until finish().
  std::vector<PatternPtr> sources_;
};

// An endless array of one pattern.
class Layout {
 public:
  Layout(PatternPtr, Displacement extent);

  const PatternPtr& pattern() const { return pattern_; }
  // The array as a loop, whose count means nothing.
  const Loop& elements() const { return elements_; }

 private:
  PatternPtr pattern_;
  Loop elements_;
};

}  // namespace railmpi::datatype
