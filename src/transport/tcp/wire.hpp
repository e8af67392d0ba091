// What goes over a connection: a handshake, and then records in both directions.
//
//   caller                                    called end
//   Hello, with a nonce              ---->
//                                    <----    Answer: a challenge, with a nonce; or a refusal
//   the response to that             ---->
//                                    <----    Answer: accepted
//
// All but a refusal prove the job's secret, over the whole Hello.
#pragma once

#include <array>
#include <cstdint>

#include "base/address.hpp"
#include "base/crypto.hpp"
#include "transport/rails.hpp"

namespace railmpi::transport::tcp {

// A port of zero means that the rank does not listen in that family.
struct ListenAddress {
  std::uint16_t ipv4_port = 0;
  std::uint16_t ipv6_port = 0;
};

// How a Hello and an Answer begin, in every version.
struct Preamble {
  std::array<char, 6> magic;
  std::uint16_t version;
};

// They differ so that an echo is no answer.
inline constexpr Preamble kHelloPreamble{{'r', 'a', 'i', 'l', 'm', '?'}, kWireVersion};
inline constexpr Preamble kAnswerPreamble{{'r', 'a', 'i', 'l', 'm', '!'}, kWireVersion};

struct Hello {
  Preamble preamble = kHelloPreamble;
  PeerName from;
  PeerName to;
  // Counts the caller's attempts, from one.
  std::uint64_t attempt = 0;
  // The called end's interface in the plan, for its report.
  std::array<char, 16> interface {};
  // What the caller dialled, so that whoever else answers there cannot pass the call on.
  Address address{};
  std::uint64_t port = 0;
  Nonce nonce{};
  Proof proof{};
};

enum class Verdict : std::uint64_t {
  kAccepted,
  kWrongVersion,
  kWrongJob,
  kWrongRank,
  kNoDescriptors,
  kWrongAddress,
  kChallenge,
};

struct Answer {
  Preamble preamble = kAnswerPreamble;
  Verdict verdict = Verdict::kAccepted;
  // The called end's own attempt, which it gave up for this one, or zero.
  std::uint64_t withdrawn = 0;
  Nonce nonce{};
  Proof proof{};
};

inline Proof proof_of(const Hello& hello, const Secret& secret) {
  return Proof::within(hello, secret, "tcp hello");
}

inline Proof proof_of(const Answer& answer, const Hello& hello, const Secret& secret) {
  return Proof::within(answer, secret, "tcp answer", hello);
}

inline Answer with_proof(Answer answer, const Hello& hello, const Secret& secret) {
  answer.proof = proof_of(answer, hello, secret);
  return answer;
}

inline Proof response_to(const Answer& challenge, const Hello& hello, const Secret& secret) {
  return Proof::of(secret, "tcp response", hello, challenge);
}

enum class RecordKind : std::uint32_t {
  kFrame = 1,
  kReadRequest,
  // The next part of the oldest read that is unfinished, or all that a kPush has announced.
  kReadData,
  // With a ReadRequest, which is answered unasked after the next frame. That saves a round trip if
  // the frame makes the peer read just so.
  kPush,
  // It did not, and has dropped the data.
  kPushDropped,
};

struct RecordHeader {
  RecordKind kind{};
  std::uint32_t size = 0;  // of what follows
};

struct ReadRequest {
  std::uint64_t key = 0;
  std::uint64_t size = 0;

  bool operator==(const ReadRequest&) const = default;
};

// A read is answered in parts, so that frames can pass between them.
inline constexpr std::size_t kReadPartSize = 1 * kMiB;

static_assert(sizeof(Hello) == 104 && sizeof(Answer) == 56 && sizeof(RecordHeader) == 8);

}  // namespace railmpi::transport::tcp
