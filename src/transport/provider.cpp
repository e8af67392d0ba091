#include "transport/provider.hpp"

#include <algorithm>

namespace railmpi::transport {

std::size_t Endpoint::send_fragment(const Fragment& fragment) {
  const std::size_t size = std::min(fragment.size, fragment_size);
  std::byte* frame = reserve(fragment_start + size);
  if (frame == nullptr) return 0;
  fragment.write(frame, fragment_start, size);
  commit(fragment_start + size);
  return size;
}

}  // namespace railmpi::transport
