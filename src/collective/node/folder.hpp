#pragma once

#include <vector>

#include "collective/node/tree.hpp"
#include "datatype/reduce/reduction.hpp"

namespace railmpi::collective {

// Reduces the operands of a node's children in the tree's order, and keeps the memory for that.
class Folder {
 public:
  // One for each child, to be set before fold().
  [[gnu::always_inline]] std::span<const std::byte*> operands(std::size_t children) {
    if (operands_.size() < children) [[unlikely]] {
      operands_.resize(children);
    }
    return {operands_.data(), children};
  }
  [[gnu::always_inline]] void fold(const datatype::Reduction& reduction,
                                   std::span<const Tree::Node> children, MutableBytes out) {
    if (children.size() != 2 || !reduction.predefined()) return fold_many(reduction, children, out);
    reduction.combine(operands_[0], operands_[1], out.data(), out.size());
  }
  // For a result that is only posted. A copy can overwrite lines that others have read without
  // fetching them, and a fold cannot.
  std::byte* stage(std::size_t size) {
    if (stage_.size() < size) stage_.resize(size);
    return stage_.data();
  }

 private:
  void fold_many(const datatype::Reduction&, std::span<const Tree::Node>, MutableBytes out);

  std::vector<const std::byte*> operands_;
  Bytes spare_;
  Bytes stage_;
};

}  // namespace railmpi::collective
