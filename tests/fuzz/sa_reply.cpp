// A reply from the fabric is refused, or gives a usable path to the port that was asked for.
#include "fabric/path_records/sa_packet.hpp"
#include "fuzz/target.hpp"

namespace railmpi::fuzz {
namespace {

void read_sa_reply(ByteView input) {
  const auto reply = fabric::paths::read_reply(input, kOwnGid, kKey);
  require(fabric::paths::id_in(input) || !reply);
  if (reply && reply->outcome == fabric::paths::Outcome::kFound) require_usable(reply->record);
}

std::vector<Bytes> sa_replies() {
  umad_sa_packet found = fabric::paths::make_query(1, kOwnGid, kKey);
  found.mad_hdr.method = UMAD_METHOD_GET_RESP;
  umad_sa_packet unknown = found;
  unknown.mad_hdr.status = htobe16(UMAD_SA_STATUS_NO_RECORDS << 8);
  const fabric::paths::Record record = sound_record();
  std::memcpy(found.data, &record, sizeof record);
  require(fabric::paths::read_reply(bytes_of(found), kOwnGid, kKey).has_value());
  return {ByteWriter().put(found).take(), ByteWriter().put(unknown).take()};
}

}  // namespace

const Target kSaReply{"sa-reply", read_sa_reply, sa_replies};

}  // namespace railmpi::fuzz
