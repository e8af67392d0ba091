#pragma once

#include <memory>
#include <unordered_map>

#include "base/bytes.hpp"

namespace railmpi {
class SharedHeap;
}

namespace railmpi::mpi {

// What MPI_Alloc_mem has given. It comes from the shared heap where it can, and else from malloc.
class Allocations {
 public:
  void* allocate(std::int64_t size);
  void free(void* base);

 private:
  struct Block {
    MutableBytes bytes;
    // Null for malloc's. The memory may outlive the engine.
    std::shared_ptr<SharedHeap> heap;
  };

  std::unordered_map<void*, Block> blocks_;
};

}  // namespace railmpi::mpi
