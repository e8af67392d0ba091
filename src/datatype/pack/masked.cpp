// Highway has no operation that spreads single bytes, so these are the processor's own.
#include "datatype/pack/masked.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "datatype/pack/prefetch.hpp"

#ifdef __x86_64__
#include <immintrin.h>

#define RAILMPI_AVX512 [[gnu::target("avx512bw,avx512vbmi,avx512vbmi2,bmi2,popcnt")]]

namespace railmpi::datatype {
namespace {

Count span_of(ByteMask bytes) { return std::bit_width(bytes); }

// How many elements lie within a vector.
Count fit_in_vector(ByteMask element, Displacement stride) {
  if (stride < span_of(element) || stride >= kVectorSize) return 1;
  return static_cast<unsigned>(kVectorSize - span_of(element)) / static_cast<unsigned>(stride) + 1;
}

ByteMask side_by_side(ByteMask element, Displacement stride, Count count) {
  ByteMask all = element;
  for (Count have = 1; have < count; have *= 2) all |= all << (have * stride);
  return all & first_bytes((count - 1) * stride + span_of(element));
}

// Takes some bytes of a vector to other places in it, in their order.
class Shuffle {
 public:
  Shuffle() = default;
  RAILMPI_AVX512 Shuffle(ByteMask written, ByteMask read) : written_(written), read_(read) {
    const __m512i in_order = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    sources_ = _mm512_maskz_expand_epi8(written, _mm512_maskz_compress_epi8(read, in_order));
  }

  RAILMPI_AVX512 void operator()(std::byte* to, const std::byte* from) const {
    const __m512i vector = _mm512_maskz_loadu_epi8(read_, from);
    _mm512_mask_storeu_epi8(to, written_,
                            _mm512_maskz_permutexvar_epi8(written_, sources_, vector));
  }

 private:
  __m512i sources_;
  __mmask64 written_;
  __mmask64 read_;
};

template <bool kPrefetch>
RAILMPI_AVX512 void shuffle_rows(std::byte* to, ByteMask written, const std::byte* from,
                                 ByteMask read, const Axis row, const Axis rows) {
  const Shuffle shuffle(written, read);
  const Lookahead ahead(row);
  for (Count index = 0; index < rows.count; ++index) {
    std::byte* out = displaced(to, index * rows.to);
    const std::byte* in = displaced(from, index * rows.from);
    for (Count left = row.count; left != 0; --left) {
      if constexpr (kPrefetch) ahead.fetch(out, in);
      shuffle(out, in);
      out = displaced(out, row.to);
      in = displaced(in, row.from);
    }
  }
}

// So few slices stay in registers.
template <Direction Way, std::size_t kSlices>
RAILMPI_AVX512 void shuffle_elements(Sides<Way> sides, const Slice* slices, const Axis elements) {
  std::array<Shuffle, kSlices> shuffles;
  std::array<Axis, kSlices> places;
#pragma GCC unroll 4
  for (std::size_t index = 0; index < kSlices; ++index) {
    const Slice& slice = slices[index];
    shuffles[index] = Shuffle(slice.written<Way>(), slice.read<Way>());
    places[index] = Sides<Way>::axis(1, slice.place, slice.start);
  }
  const Lookahead ahead(elements);
  for (Count left = elements.count; left != 0; --left, sides = sides.after(elements)) {
#pragma GCC unroll 4
    for (std::size_t index = 0; index < kSlices; ++index) {
      const auto [to, from] = sides.after(places[index]);
      ahead.fetch(to, from);
      shuffles[index](to, from);
    }
  }
}

template <Direction Way>
RAILMPI_AVX512 void slice_elements(Sides<Way> sides, std::span<const Slice> slices,
                                   const Axis elements) {
  const Lookahead ahead;
  for (Count left = elements.count; left != 0; --left) {
    for (const Slice& slice : slices) {
      const auto [to, from] = sides.at(slice.place, slice.start);
      ahead.fetch(to, from);
      const ByteMask spread = slice.bytes;
      __m512i vector = _mm512_maskz_loadu_epi8(slice.read<Way>(), from);
      // Some processors wait for the old value of a register that these are told to clear.
      if (Way == Direction::kGather) vector = _mm512_mask_compress_epi8(vector, spread, vector);
      if (Way == Direction::kScatter) vector = _mm512_mask_expand_epi8(vector, spread, vector);
      _mm512_mask_storeu_epi8(to, slice.written<Way>(), vector);
    }
    sides = sides.after(elements);
  }
}

}  // namespace

bool try_shuffle(std::byte* to, ByteMask written, const std::byte* from, ByteMask read,
                 const Axis& row, const Axis& rows, Count fewest) {
  const Count fit =
      std::min({fit_in_vector(written, row.to), fit_in_vector(read, row.from), row.count});
  if (fit < fewest) return false;
  // `vectors` of each row, with `count` elements in each.
  const auto shuffle = [&](Count first, Count count, Count vectors) {
    const Axis steps{vectors, count * row.to, count * row.from};
    (Lookahead::pays(steps)
         ? shuffle_rows<true>
         : shuffle_rows<false>)(displaced(to, first * row.to), side_by_side(written, row.to, count),
                                displaced(from, first * row.from),
                                side_by_side(read, row.from, count), steps, rows);
  };
  shuffle(0, fit, row.count / fit);
  if (const Count rest = row.count % fit; rest != 0) shuffle(row.count - rest, rest, 1);
  return true;
}

template <Direction Way>
void copy_slices(Sides<Way> sides, std::span<const Slice> slices, const Axis& elements) {
  if (elements.count >= kFewestShuffled) {
    const Slice& first = slices.front();
    if (slices.size() == 1) {
      const auto [to, from] = sides.at(first.place, first.start);
      try_shuffle(to, first.written<Way>(), from, first.read<Way>(), elements, {}, 1);
      return;
    }
    if (slices.size() == 2) return shuffle_elements<Way, 2>(sides, &first, elements);
    if (slices.size() == 3) return shuffle_elements<Way, 3>(sides, &first, elements);
  }
  slice_elements(sides, slices, elements);
}

#else

namespace railmpi::datatype {

bool try_shuffle(std::byte*, ByteMask, const std::byte*, ByteMask, const Axis&, const Axis&,
                 Count) {
  return false;
}

template <Direction Way>
void copy_slices(Sides<Way>, std::span<const Slice>, const Axis&) {
  fail(ErrorClass::kIntern, "this processor has no masks for bytes");
}

#endif

template void copy_slices(Sides<Direction::kGather>, std::span<const Slice>, const Axis&);
template void copy_slices(Sides<Direction::kScatter>, std::span<const Slice>, const Axis&);
template void copy_slices(Sides<Direction::kMirror>, std::span<const Slice>, const Axis&);

}  // namespace railmpi::datatype
