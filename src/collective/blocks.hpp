#pragma once

#include <span>

#include "datatype/types/type.hpp"

namespace railmpi::collective {

using datatype::Buffer;
using datatype::Count;
using datatype::Numbers;

// The program's memory, divided into a block for each rank. The arrays are read only while a
// schedule is planned.
class Blocks {
 public:
  Blocks() = default;
  // Equal blocks, one after another.
  Blocks(const void* base, Count count, const datatype::Type& type)
      : base_(base), count_(count), type_(&type) {}
  // Displacements are in extents of the type.
  Blocks(const void* base, Numbers counts, Numbers displacements, const datatype::Type& type)
      : base_(base), counts_(counts), displacements_(displacements), type_(&type) {}
  // Displacements are in bytes. The type of an empty block may be null.
  Blocks(const void* base, Numbers counts, Numbers displacements,
         std::span<const datatype::Type* const> types)
      : base_(base), counts_(counts), displacements_(displacements), types_(types) {}
  explicit Blocks(std::span<const Buffer> list) : list_(list.data()) {}

  // Throws if the block's count is negative.
  [[gnu::always_inline]] Buffer operator[](int rank) const {
    if (equal()) return range(rank, 1);
    return list_ != nullptr ? list_[rank] : varying(rank);
  }

  bool equal() const { return counts_.size() == 0 && list_ == nullptr; }
  // So many equal blocks as one buffer.
  [[gnu::always_inline]] Buffer range(int first, int blocks) const {
    using datatype::checked_product;
    if (count_ < 0) refuse_count();
    const Count start = checked_product(checked_product(first, count_), type_->extent());
    return type_->buffer(datatype::displaced(base_, start), checked_product(blocks, count_));
  }
  // The equal blocks from that one on.
  Blocks from(int first) const;
  std::size_t packed_size(int first, int blocks) const;

 private:
  Buffer varying(int rank) const;
  [[noreturn, gnu::cold]] void refuse_count() const;

  const void* base_ = nullptr;
  Count count_ = 0;
  Numbers counts_;
  Numbers displacements_;
  const datatype::Type* type_ = nullptr;
  std::span<const datatype::Type* const> types_;
  const Buffer* list_ = nullptr;
};

}  // namespace railmpi::collective
