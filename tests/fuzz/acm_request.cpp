// Whatever a client of `serve` sends, each message in it gets a reply that librdmacm can frame.
#include "fabric/path_records/acm.hpp"
#include "fuzz/target.hpp"

namespace railmpi::fuzz {
namespace {

using fabric::paths::AcmHeader;
using fabric::paths::AcmStatus;

void require_framed(const Bytes& reply, const AcmHeader& request) {
  const auto header = ByteReader(reply).get<AcmHeader>();
  require(header.id == request.id && header.opcode == (request.opcode | 0x80));
  require((request.opcode == 1 ? header.length : be16toh(header.length)) == reply.size());
}

void read_acm_stream(ByteView input) {
  while (input.size() >= sizeof(AcmHeader)) {
    const auto header = ByteReader(input).get<AcmHeader>();
    require_framed(acm_refusal(header, AcmStatus::kInvalid), header);
    const std::optional<std::size_t> size = acm_message_size(header);
    if (!size || *size > input.size()) return;
    require(*size >= sizeof header && *size <= fabric::paths::kLargestAcmMessage);
    const fabric::paths::AcmRequest request = fabric::paths::read_acm_request(input.first(*size));
    if (request.status == AcmStatus::kSuccess) {
      require(request.destination_ip ||
              (request.key.dlid == 0) != request.key.dgid.is_unspecified());
      require_framed(acm_answer(header, sound_record(), request.source_ip), header);
    }
    input = input.subspan(*size);
  }
}

std::vector<Bytes> acm_requests() {
  const auto item = [](std::uint32_t flags, std::uint32_t type) {
    return ByteWriter().put(flags).put(type).put(sound_record()).take();
  };
  const auto message = [](std::initializer_list<Bytes> items) {
    ByteWriter writer;
    writer.put(AcmHeader{1, 1, {}, {}, static_cast<std::uint16_t>(16 + 72 * items.size()), 42});
    for (const Bytes& each : items) writer.put_raw(each);
    require(fabric::paths::read_acm_request(writer.view()).status == AcmStatus::kSuccess);
    return writer.take();
  };
  return {message({item(0, 0x10)}), message({item(1, 2), item(2, 2)}), message({item(2, 3)})};
}

}  // namespace

const Target kAcmRequest{"acm-request", read_acm_stream, acm_requests};

}  // namespace railmpi::fuzz
