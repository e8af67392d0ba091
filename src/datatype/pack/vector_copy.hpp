// Copies in vector instructions, chosen at run time.
#pragma once

#include "base/bytes.hpp"

namespace railmpi::datatype {

// For a frame, which another core has written or will read. From 2 KiB on, memcpy uses a string
// instruction that some processors run at a third of the speed unless both ends are aligned.
void copy_frame(std::byte* to, const std::byte* from, std::size_t size);
// The same, with stores that go to memory. A core that shares no cache with this one gets them from
// there twice as fast.
void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size);
// Until this, a later store may be seen before those.
void finish_copies_past_cache();

}  // namespace railmpi::datatype
