// Proofs of a secret, and encryption under it. libsodium does the work.
#pragma once

#include <initializer_list>

#include "base/bytes.hpp"
#include "base/identity.hpp"

namespace railmpi {

// A number that is used once, so that a proof which covers it cannot be an old one.
struct Nonce {
  static Nonce fresh() { return std::bit_cast<Nonce>(Secret::random()); }
  bool operator==(const Nonce&) const = default;

  std::array<std::byte, 16> bytes{};
};

// BLAKE2b, of up to 32 bytes. No two uses share a `purpose`, so none can stand in for another.
void keyed_hash(MutableBytes hash, const Secret& secret, std::string_view purpose,
                std::initializer_list<ByteView> parts);
// Takes the same time wherever the two differ.
bool same_hash(ByteView one, ByteView other);

// Padding would differ between the two ends.
template <typename T>
concept Unpadded = std::has_unique_object_representations_v<T>;

// A keyed hash, which shows that whoever made it knows the secret and reveals nothing of it.
template <std::size_t kSize>
struct ProofOfSize {
  template <Unpadded... Parts>
  static ProofOfSize of(const Secret& secret, std::string_view purpose, const Parts&... parts) {
    ProofOfSize proof;
    keyed_hash(proof.bytes, secret, purpose, {bytes_of(parts)...});
    return proof;
  }
  // What belongs in a record's own `proof`, which covers the rest of it.
  template <Unpadded Record, Unpadded... Parts>
  static ProofOfSize within(Record record, const Secret& secret, std::string_view purpose,
                            const Parts&... parts) {
    record.proof = {};
    return of(secret, purpose, record, parts...);
  }
  bool operator==(const ProofOfSize& other) const { return same_hash(bytes, other.bytes); }

  std::array<std::byte, kSize> bytes{};
};

using Proof = ProofOfSize<16>;

// XChaCha20-Poly1305. Two different texts must never be sealed with one key and one nonce.
class Cipher {
 public:
  static constexpr std::size_t kNonceSize = 24;
  static constexpr std::size_t kOverhead = 16;
  using NonceView = std::span<const std::byte, kNonceSize>;

  // Each `name` has a key of its own.
  Cipher(const Secret& secret, std::string_view purpose, std::uint64_t name);

  // Gives `sealed` its size, which is kOverhead more.
  void seal(NonceView nonce, ByteView text, Bytes& sealed) const;
  // False unless seal() made it, with this nonce, of a text of this size. `text` may then be
  // zeroed.
  bool open(NonceView nonce, ByteView sealed, MutableBytes text) const;

 private:
  std::array<std::byte, 32> key_{};
};

}  // namespace railmpi
