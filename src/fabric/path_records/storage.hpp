// Where a cache's bytes lie: in a file that a user's processes share, or in one process's memory.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "base/address.hpp"
#include "base/non_copyable.hpp"
#include "fabric/findings/finding.hpp"

namespace railmpi::fabric::paths {

inline constexpr std::size_t kBlockSize = 1024;

// Nothing here throws or waits. The lock only saves queries: without it writes may be lost or torn,
// which readers notice.
class Storage : NonCopyable {
 public:
  virtual ~Storage() = default;

  virtual bool try_lock() = 0;
  // Also after a try that failed.
  virtual void unlock() = 0;
  // From the start of a block. What was never written reads as zeros.
  virtual void read(std::size_t block, MutableBytes into) = 0;
  virtual void write(std::size_t block, ByteView bytes) = 0;
  virtual void clear() = 0;
};

class MemoryStorage final : public Storage {
 public:
  bool try_lock() override { return true; }
  void unlock() override {}
  void read(std::size_t block, MutableBytes into) override;
  void write(std::size_t block, ByteView bytes) override;
  void clear() override { blocks.clear(); }

  std::unordered_map<std::size_t, std::array<std::byte, kBlockSize>> blocks;
};

// This user's cache of the paths from `source`, which is made under `parent` if need be. Throws if
// that cannot be done, or if another user could write to it.
std::shared_ptr<Storage> open_shared_storage(const std::string& parent, const Address& source);

// The same, or else memory and a finding that says why. An empty `parent` asks for memory.
std::shared_ptr<Storage> open_storage(const std::string& parent, const Address& source,
                                      const std::function<void(const Finding&)>& warn);

}  // namespace railmpi::fabric::paths
