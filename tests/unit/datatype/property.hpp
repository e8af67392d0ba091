// A narrow door to RapidCheck, whose headers are slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace railmpi::test {

// Runs `property` on `cases` sets of picks, from a fixed seed, and shrinks one that fails.
void check_property(int cases, const std::function<void()>& property);

// Within a property: a number from `least` to `most`.
std::int64_t pick(std::int64_t least, std::int64_t most);
void require(bool holds, const std::string& claim);

}  // namespace railmpi::test
