#include "base/crypto.hpp"

#include <sodium.h>

namespace railmpi {
namespace {

static_assert(sizeof(Secret) >= crypto_generichash_KEYBYTES_MIN);
static_assert(Cipher::kNonceSize == crypto_aead_xchacha20poly1305_ietf_NPUBBYTES);
static_assert(Cipher::kOverhead == crypto_aead_xchacha20poly1305_ietf_ABYTES);

const unsigned char* as_input(ByteView bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* as_output(MutableBytes bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

// At the first use, which a job on one host never comes to.
void start_sodium() {
  static const bool started = sodium_init() >= 0;
  if (!started) fail("cannot start libsodium");
}

}  // namespace

void keyed_hash(MutableBytes hash, const Secret& secret, std::string_view purpose,
                std::initializer_list<ByteView> parts) {
  start_sodium();
  std::array<std::byte, crypto_generichash_BYTES> whole;
  crypto_generichash_state state;
  crypto_generichash_init(&state, as_input(bytes_of(secret)), sizeof secret, whole.size());
  // With their sizes, so that no byte can move from one part to the next.
  const auto add = [&state](ByteView part) {
    const std::uint64_t size = part.size();
    crypto_generichash_update(&state, as_input(bytes_of(size)), sizeof size);
    crypto_generichash_update(&state, as_input(part), size);
  };
  add(text_bytes(purpose));
  for (const ByteView part : parts) add(part);
  crypto_generichash_final(&state, as_output(whole), whole.size());
  std::memcpy(hash.data(), whole.data(), hash.size());
}

bool same_hash(ByteView one, ByteView other) {
  return one.size() == other.size() && sodium_memcmp(one.data(), other.data(), one.size()) == 0;
}

Cipher::Cipher(const Secret& secret, std::string_view purpose, std::uint64_t name) {
  static_assert(sizeof key_ == crypto_aead_xchacha20poly1305_ietf_KEYBYTES);
  keyed_hash(key_, secret, purpose, {bytes_of(name)});
}

void Cipher::seal(NonceView nonce, ByteView text, Bytes& sealed) const {
  sealed.resize(text.size() + kOverhead);
  crypto_aead_xchacha20poly1305_ietf_encrypt(as_output(sealed), nullptr, as_input(text),
                                             text.size(), nullptr, 0, nullptr, as_input(nonce),
                                             as_input(key_));
}

bool Cipher::open(NonceView nonce, ByteView sealed, MutableBytes text) const {
  return sealed.size() == text.size() + kOverhead &&
         crypto_aead_xchacha20poly1305_ietf_decrypt(as_output(text), nullptr, nullptr,
                                                    as_input(sealed), sealed.size(), nullptr, 0,
                                                    as_input(nonce), as_input(key_)) == 0;
}

}  // namespace railmpi
