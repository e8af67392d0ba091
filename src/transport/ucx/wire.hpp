// What UCX carries. A message has no header: its tag gives its kind, and proves its sender.
#pragma once

#include "base/crypto.hpp"
#include "transport/ucx/worker.hpp"

namespace railmpi::transport::ucx {

// The low bits of a tag. The others are the sender's token.
enum Kind : std::uint8_t {
  kConfirm,      // empty; it ends the handshake
  kFrame,        // one of the engine's
  kReadRequest,  // a ReadRequest
  kReadReply,    // the data, in the order of the requests
};

inline constexpr Tag kKindBits = 3;
// The tag of a Hello, which the sender's address follows.
inline constexpr Tag kHelloTag = 0;
inline constexpr std::size_t kLargestMessage = 32 * kKiB;

// Each end sends one, and another if the first could not yet echo the peer's nonce.
struct Hello {
  Proof proof_for(PeerName to, ByteView address, const Secret& secret) const {
    Proof result;
    keyed_hash(result.bytes, secret, "ucx hello",
               {bytes_of(from), bytes_of(to), bytes_of(nonce), bytes_of(echo), address});
    return result;
  }

  PeerName from;
  Nonce nonce;
  Nonce echo;
  Proof proof{};
};

struct ReadRequest {
  std::uint64_t key;
  std::uint64_t size;
};

// It differs for each direction of each connection, and only the job can compute it.
inline Tag token_of(const Secret& secret, PeerName from, PeerName to, const Nonce& of_sender,
                    const Nonce& of_receiver) {
  const auto hash =
      ProofOfSize<sizeof(Tag)>::of(secret, "ucx token", from, to, of_sender, of_receiver);
  return std::bit_cast<Tag>(hash) & ~kKindBits;
}

}  // namespace railmpi::transport::ucx
