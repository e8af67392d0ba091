#include "collective/blocks.hpp"

namespace railmpi::collective {

void Blocks::refuse_count(Count count, int rank) {
  fail(ErrorClass::kCount, "the count {} for rank {} is negative", count, rank);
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
