#include "base/bytes.hpp"

#include <limits>

namespace railmpi {

ByteWriter& ByteWriter::put_raw(ByteView bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  return *this;
}

ByteWriter& ByteWriter::put_sized(ByteView bytes) {
  if (bytes.size() > std::numeric_limits<std::uint32_t>::max()) {
    fail(ErrorClass::kIntern, "a field of {} bytes is too long for a record", bytes.size());
  }
  return put(static_cast<std::uint32_t>(bytes.size())).put_raw(bytes);
}

void ByteReader::fail_short(std::size_t wanted, std::size_t left) {
  fail(ErrorClass::kIntern, "a record is cut short: {} bytes wanted, {} left", wanted, left);
}

}  // namespace railmpi
