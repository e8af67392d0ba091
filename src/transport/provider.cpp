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

const Secret& secret_for(PeerName peer, const PairSecrets* pairs, const Secret& otherwise) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers name the job's own secret
  if (pairs == nullptr) return otherwise;
  const auto pair = pairs->find(peer.job);
  return pair == pairs->end() ? otherwise : pair->second;
}

}  // namespace railmpi::transport
