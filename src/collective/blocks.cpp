#include "collective/blocks.hpp"

namespace railmpi::collective {

using datatype::checked_product;
using datatype::displaced;

Buffer Blocks::operator[](int rank) const {
  if (equal()) return range(rank, 1);
  if (list_ != nullptr) return list_[rank];
  const Count count = counts_[rank];
  if (count == 0) return {};
  if (count < 0) fail(ErrorClass::kCount, "the count {} for rank {} is negative", count, rank);
  if (type_ == nullptr) return types_[rank]->buffer(displaced(base_, displacements_[rank]), count);
  return type_->buffer(displaced(base_, checked_product(displacements_[rank], type_->extent())),
                       count);
}

Buffer Blocks::range(int first, int blocks) const {
  if (count_ < 0) fail(ErrorClass::kCount, "the count {} is negative", count_);
  const Count start = checked_product(checked_product(first, count_), type_->extent());
  return type_->buffer(displaced(base_, start), checked_product(blocks, count_));
}

std::size_t Blocks::packed_size(int first, int blocks) const {
  if (equal()) return range(first, blocks).size;
  Count size = 0;
  for (int rank = first; rank < first + blocks; ++rank) {
    size = datatype::checked_sum(size, static_cast<Count>((*this)[rank].size));
  }
  return size;
}

}  // namespace railmpi::collective
