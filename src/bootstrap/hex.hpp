// Bytes as text, for variables and for protocols that carry only words.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace railmpi::bootstrap {

std::string to_hex(ByteView bytes);
std::optional<Bytes> from_hex(std::string_view text);

}  // namespace railmpi::bootstrap
