#include "datatype/pack/strided.hpp"

#include "datatype/pack/block_move.hpp"
#include "datatype/pack/masked.hpp"
#include "datatype/pack/prefetch.hpp"

namespace railmpi::datatype {
namespace {

// Fewer are moved as quickly one by one.
constexpr Count kFewestInVector = 3;

template <bool kPrefetch, typename Move>
[[gnu::noinline]] void copy_rows(std::byte* to, const std::byte* from, const Move move,
                                 const Axis& each_row, const Axis& all_rows) {
  // Any store of bytes might change what a reference names.
  const Axis row = each_row;
  const Axis rows = all_rows;
  const Lookahead ahead(row);
  for (Count rows_left = rows.count; rows_left != 0; --rows_left) {
    std::byte* out = to;
    const std::byte* in = from;
#pragma GCC unroll 4
    for (Count left = row.count; left != 0; --left) {
      if constexpr (kPrefetch) ahead.fetch(out, in);
      move(out, in);
      out = displaced(out, row.to);
      in = displaced(in, row.from);
    }
    to = displaced(to, rows.to);
    from = displaced(from, rows.from);
  }
}

}  // namespace

void copy_strided(std::byte* to, const std::byte* from, Count size, const Axis& row,
                  const Axis& rows) {
  if (has_byte_masks() && size <= kVectorSize && row.count * rows.count >= kFewestShuffled) {
    const ByteMask block = first_bytes(size);
    if (try_shuffle(to, block, from, block, row, rows, kFewestInVector)) return;
  }
  const bool prefetch = Lookahead::pays(row);
  with_block_move(size, [&](auto move) {
    prefetch ? copy_rows<true>(to, from, move, row, rows)
             : copy_rows<false>(to, from, move, row, rows);
  });
}

}  // namespace railmpi::datatype
