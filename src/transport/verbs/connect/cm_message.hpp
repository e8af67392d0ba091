// What the ends tell each other in RDMA CM's private data.
#pragma once

#include "base/crypto.hpp"
#include "transport/verbs/device/queue_pair.hpp"

namespace railmpi::transport::verbs {

// With the GIDs, which RDMA CM carries, it gives the addressee its path.
struct CmRequest {
  // On AF_IB the kernel looks here for an IP header of its own.
  std::uint16_t zero = 0;
  std::uint16_t version = kWireVersion;
  // There is no room for more. This proof only keeps strangers from costing a queue pair: the
  // connection waits for the confirmation.
  std::array<std::byte, 8> nonce{};
  ProofOfSize<8> proof{};
  PeerName from;
  QpAddress sender;
  std::uint32_t flow_label = 0;
  std::uint16_t addressee_pkey_index = 0;
  // As planned.
  std::uint8_t addressee_gid_index = 0;
  std::uint8_t sender_gid_index = 0;
  std::uint16_t sender_lid = 0;
  std::uint16_t mtu = 0;
  fabric::GidType gid_type = fabric::GidType::kIb;
  std::uint8_t needs_grh = 0;
  std::uint8_t sl = 0;
  std::uint8_t traffic_class = 0;
};

// A request, and what both ends know of it without being told.
struct CmCall {
  CmRequest request;
  PeerName to;
  // So that whoever else gets the request cannot pass it on.
  fabric::Address from_gid;
  fabric::Address to_gid;
};

struct CmAcceptance {
  QpAddress sender;
  Nonce nonce;
  Proof proof{};
};

inline ProofOfSize<8> proof_of(const CmCall& call, const Secret& secret) {
  return ProofOfSize<8>::within(call.request, secret, "cm request", call.to, call.from_gid,
                                call.to_gid);
}

inline Proof proof_of(const CmAcceptance& acceptance, const CmCall& call, const Secret& secret) {
  return Proof::within(acceptance, secret, "cm acceptance", call);
}

// The asking end's last frame.
inline Proof confirmation_of(const CmAcceptance& acceptance, const CmCall& call,
                             const Secret& secret) {
  return Proof::of(secret, "cm confirmation", call, acceptance);
}

// A rejection by the kernel, or of a stranger, is all zeros.
struct CmRejection {
  enum class Kind : std::uint8_t { kNone, kCrossed, kRefused };

  Kind kind = Kind::kNone;
  // Padded with zeros.
  std::array<char, 127> reason{};
};

static_assert(sizeof(CmRequest) <= 56 && sizeof(CmAcceptance) <= 196 && sizeof(CmRejection) <= 148,
              "RDMA CM carries no more");
static_assert(std::has_unique_object_representations_v<CmRequest> &&
                  std::has_unique_object_representations_v<CmAcceptance>,
              "padding would leak memory");

template <typename Contents>
std::optional<Contents> read_private_data(ByteView data) {
  if (data.size() < sizeof(Contents)) return std::nullopt;
  return ByteReader(data).get<Contents>();
}

}  // namespace railmpi::transport::verbs
