// Copies into and out of memory that another core reads or has written.
#pragma once

#include "datatype/pack/buffer.hpp"

namespace railmpi::datatype {

// For either direction. Where it can, it uses the string instruction, which overwrites whole cache
// lines without fetching them from the core that read them last. Between cores that share no cache
// that is three times as fast as vector stores. Pieces of 16 KiB or more gain the most, and some
// processors gain only if both ends have the same place in a cache line.
void copy_frame(std::byte* to, const std::byte* from, std::size_t size);
// Buffer::pack() into such memory. Data with gaps are first gathered in this core's own cache.
void pack_frame(const Buffer& data, std::size_t offset, MutableBytes into);

// With stores that go to memory, for processors whose string instruction does fetch the lines.
void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size);
// Until this, a later store may be seen before those.
void finish_copies_past_cache();

}  // namespace railmpi::datatype
