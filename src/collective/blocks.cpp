#include "collective/blocks.hpp"

namespace railmpi::collective {

using datatype::checked_product;
using datatype::displaced;

Buffer Blocks::varying(int rank) const {
  const Count count = counts_[rank];
  if (count == 0) return {};
  if (count < 0) fail(ErrorClass::kCount, "the count {} for rank {} is negative", count, rank);
  if (type_ == nullptr) return types_[rank]->buffer(displaced(base_, displacements_[rank]), count);
  return type_->buffer(displaced(base_, checked_product(displacements_[rank], type_->extent())),
                       count);
}

void Blocks::refuse_count() const { fail(ErrorClass::kCount, "the count {} is negative", count_); }

Blocks Blocks::from(int first) const {
  const Count start = checked_product(checked_product(first, count_), type_->extent());
  return {displaced(base_, start), count_, *type_};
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
