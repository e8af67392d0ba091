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
  Buffer operator[](int rank) const;

  bool equal() const { return counts_.size() == 0 && list_ == nullptr; }
  // So many equal blocks as one buffer.
  Buffer range(int first, int blocks) const;
  std::size_t packed_size(int first, int blocks) const;

 private:
  const void* base_ = nullptr;
  Count count_ = 0;
  Numbers counts_;
  Numbers displacements_;
  const datatype::Type* type_ = nullptr;
  std::span<const datatype::Type* const> types_;
  const Buffer* list_ = nullptr;
};

}  // namespace railmpi::collective
