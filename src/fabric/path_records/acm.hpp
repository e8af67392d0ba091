// The protocol of ibacm's socket, in which librdmacm asks for paths.
#pragma once

#include "fabric/path_records/record.hpp"

namespace railmpi::fabric::paths {

enum class AcmStatus : std::uint8_t {
  kSuccess = 0,
  kInvalid = 2,
  kNoData = 3,
  kNotConnected = 5,
  kTimedOut = 6,
  kBadSource = 7,
  kBadSourceType = 8,
  kBadDestination = 9,
  kBadDestinationType = 10,
};

struct AcmHeader {
  std::uint8_t version = 0;
  std::uint8_t opcode = 0;
  AcmStatus status{};
  std::array<std::uint8_t, 3> unused{};
  // In the host's order for a resolution, and big-endian for anything else.
  std::uint16_t length = 0;
  std::uint64_t id = 0;
};

inline constexpr std::size_t kLargestAcmMessage = 592;

struct AcmRequest {
  // If this is not kSuccess, it is the answer.
  AcmStatus status = AcmStatus::kSuccess;
  // What is not given is unset or zero. The key names a destination unless `destination_ip` does.
  Key key;
  std::optional<Address> destination_ip;
  std::optional<Address> source_ip;
  Address sgid;
  std::uint16_t slid = 0;
  bool must_ask = false;
  // The client wants only what is known already.
  bool will_not_wait = false;
};

// The size of the message that starts so. Nothing if that makes no sense, and then neither does
// anything that follows on the stream.
std::optional<std::size_t> acm_message_size(const AcmHeader& header);

// `message` is of that size.
AcmRequest read_acm_request(ByteView message);

Bytes acm_refusal(const AcmHeader& request, AcmStatus status);
// A client that named no source IP address relies on being told it.
Bytes acm_answer(const AcmHeader& request, const Record& record,
                 const std::optional<Address>& source_ip);

}  // namespace railmpi::fabric::paths
