#include "fabric/path_records/storage.hpp"

#include "fabric/findings/catalogue.hpp"

namespace railmpi::fabric::paths {

void MemoryStorage::read(std::size_t block, MutableBytes into) {
  const auto found = blocks.find(block);
  if (found == blocks.end()) {
    std::memset(into.data(), 0, into.size());
  } else {
    std::memcpy(into.data(), found->second.data(), into.size());
  }
}

void MemoryStorage::write(std::size_t block, ByteView bytes) {
  std::memcpy(blocks[block].data(), bytes.data(), bytes.size());
}

std::shared_ptr<Storage> open_storage(const std::string& parent, const Address& source,
                                      const std::function<void(const Finding&)>& warn) {
  if (parent.empty()) return std::make_shared<MemoryStorage>();
  try {
    return open_shared_storage(parent, source);
  } catch (const Error& error) {
    const std::string message = fmt::format("each process keeps its own paths: {}", error.what());
    warn(to_finding({Cause::kPathCacheUnshared, "", message}, Severity::kWarning));
    return std::make_shared<MemoryStorage>();
  }
}

}  // namespace railmpi::fabric::paths
