// An irregular pattern as a flat list of blocks, which is copied without a branch for each.
#pragma once

#include "datatype/pack/layout.hpp"
#include "datatype/pack/masked.hpp"
#include "datatype/pack/sides.hpp"

namespace railmpi::datatype {

class BlockTable {
 public:
  // Null if the pattern's loops are as quick to follow, or if it spans too much memory.
  static std::shared_ptr<const BlockTable> of(const Pattern&);

  // In both, the sides are those of the pattern's origin and of the start of its stream.
  template <Direction Way>
  void copy_part(Sides<Way>, Count offset, Count size) const;
  template <Direction Way>
  void copy_whole(Sides<Way>, const Axis& elements) const;

 private:
  template <Direction Way>
  void copy_blocks(Sides<Way>, Count offset, Count size) const;
  template <Direction Way>
  void copy_sliced(Sides<Way>, Count offset, Count size) const;

  // Places are counted from the first byte of the stream, which is here.
  Displacement origin_ = 0;
  // It has either blocks of one width or slices.
  Count width_ = 0;
  std::vector<std::int32_t> places_;
  std::vector<Slice> slices_;
};

}  // namespace railmpi::datatype
