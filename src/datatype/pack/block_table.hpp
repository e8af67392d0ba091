// An irregular pattern as a flat list of blocks, which is copied without a branch for each.
#pragma once

#include "datatype/pack/layout.hpp"
#include "datatype/pack/masked.hpp"
#include "datatype/pack/sides.hpp"

namespace railmpi::datatype {

using Slices = SmallVector<Slice, 8>;

class BlockTable final : public MadeInSpares<BlockTable> {
 public:
  // Null if loops are as quick to follow, or if the runs span too much memory.
  static std::unique_ptr<const BlockTable> of(const Pattern&);
  static std::unique_ptr<const BlockTable> of(const RunList&);

  void add_runs_to(PatternBuilder&) const;

  // In both, the sides are those of the pattern's origin and of the start of its stream.
  template <Direction Way>
  void copy_part(Sides<Way>, Count offset, Count size) const;
  template <Direction Way>
  void copy_whole(Sides<Way>, const Axis& elements) const;

 private:
  // `cut(cutter)` passes the cutter over the runs, with places counted from the lowest.
  template <typename Cut>
  static std::unique_ptr<const BlockTable> make(const Census&, Displacement lowest, const Cut& cut);

  template <Direction Way>
  void copy_blocks(Sides<Way>, Count offset, Count size) const;
  template <Direction Way>
  void copy_sliced(Sides<Way>, Count offset, Count size) const;

  // Places are counted from the lowest byte, which is here.
  Displacement origin_ = 0;
  // It has either blocks of one width or slices.
  Count width_ = 0;
  SmallVector<std::int32_t, 32> places_;
  Slices slices_;
};

}  // namespace railmpi::datatype
