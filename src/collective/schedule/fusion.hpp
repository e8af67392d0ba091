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

  bool take(std::size_t offset, ByteView fragment) override {
    if (offset != done_ || fragment.size() % reduction_.unit() != 0) return false;
    reduction_.combine(receives_left_ ? fragment.data() : left_ + done_,
                       receives_left_ ? right_ + done_ : fragment.data(), out_.data() + done_,
                       fragment.size());
    done_ += fragment.size();
    return true;
  }
  // Combines what is in the buffer.
  void finish() override {
    if (done_ < out_.size())
      take(done_, {(receives_left_ ? left_ : right_) + done_, out_.size() - done_});
  }

 private:
  const datatype::Reduction& reduction_;
  const std::byte* left_;
  const std::byte* right_;
  MutableBytes out_;
  bool receives_left_;
  // The bytes at the start of `out_` that are final.
  std::size_t done_ = 0;
};

}  // namespace railmpi::collective
