#include "mpi/core/allocations.hpp"

#include <algorithm>
#include <cstdlib>

#include "memory/shared_heap.hpp"
#include "mpi/core/dialect.hpp"
#include "mpi/core/instance.hpp"

namespace railmpi::mpi {

void* Allocations::allocate(std::int64_t size) {
  constexpr std::size_t kPage = 4 * kKiB;
  if (size < 0) fail(ErrorClass::kArg, "size is {}, which is negative", size);
  // Whole pages suit registration and the kernel's copies.
  const auto bytes = static_cast<std::size_t>(std::max<std::int64_t>(size, 1));
  const std::size_t alignment = bytes >= 16 * kPage ? kPage : kCacheLine;
  const std::shared_ptr<SharedHeap>& heap = engine().shared_heap();
  if (const MutableBytes shared = heap->allocate(bytes, alignment); !shared.empty()) {
    blocks_[shared.data()] = {shared, heap};
    engine().set_stable(shared, true);
    return shared.data();
  }
  void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
  if (memory == nullptr) fail(ErrorClass::kNoMem, "cannot allocate {} bytes", size);
  blocks_[memory] = {};
  return memory;
}

void Allocations::free(void* base) {
  if (base == nullptr) return;
  const auto entry = blocks_.extract(base);
  // Open MPI's blocks are malloc's, so its programs can mix the two.
  if (!entry && dialect().is_lenient) return std::free(base);
  if (!entry)
    fail(ErrorClass::kBase, "base is {}, which is not from MPI_Alloc_mem or was freed", base);
  const Block& block = entry.mapped();
  if (!block.heap) return std::free(base);
  engine().set_stable(block.bytes, false);
  block.heap->free(block.bytes);
}

}  // namespace railmpi::mpi
