#pragma once

#include "datatype/reduce/reduction.hpp"
#include "engine/request.hpp"

namespace railmpi::collective {

// Reduces a message while it arrives, so that fragments are combined straight from their frames
// and are never stored. It runs deep in the engine, so the operation must be a predefined one.
class Fusion final : public engine::FragmentSink {
 public:
  // One operand is the buffer of the receive.
  Fusion(const datatype::Reduction& reduction, const std::byte* left, const std::byte* right,
         MutableBytes out, bool receives_left)
      : reduction_(reduction),
        left_(left),
        right_(right),
        out_(out),
        receives_left_(receives_left) {}

  // Fragments come from the start onwards over a network, and from the end backwards within a host.
  bool take(std::size_t offset, ByteView fragment) override {
    const std::size_t size = fragment.size();
    if (size % reduction_.unit() != 0 || (offset != start_ && offset + size != end_)) return false;
    reduction_.combine(receives_left_ ? fragment.data() : left_ + offset,
                       receives_left_ ? right_ + offset : fragment.data(), out_.data() + offset,
                       size);
    offset == start_ ? start_ += size : end_ -= size;
    return true;
  }
  // Combines what is in the buffer.
  void finish() override {
    if (start_ < end_) take(start_, {(receives_left_ ? left_ : right_) + start_, end_ - start_});
  }

 private:
  const datatype::Reduction& reduction_;
  const std::byte* left_;
  const std::byte* right_;
  MutableBytes out_;
  bool receives_left_;
  // The part of `out_` that is not final.
  std::size_t start_ = 0;
  std::size_t end_ = out_.size();
};

}  // namespace railmpi::collective
