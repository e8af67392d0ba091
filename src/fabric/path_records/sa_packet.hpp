// Path queries and their replies, as management datagrams.
#pragma once

#include <infiniband/umad_sa.h>

#include "fabric/path_records/record.hpp"

namespace railmpi::fabric::paths {

umad_sa_packet make_query(std::uint32_t id, const Address& source, const Key& key);

// The id of the query that `packet` claims to answer.
std::optional<std::uint32_t> id_in(ByteView packet);

// Nothing if `packet` is malformed, answers another question, or says to try again.
std::optional<Reply> read_reply(ByteView packet, const Address& source, const Key& key);

}  // namespace railmpi::fabric::paths
