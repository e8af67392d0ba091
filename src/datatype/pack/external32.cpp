#include "datatype/pack/external32.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <utility>

#include "datatype/types/signature.hpp"

namespace railmpi::datatype {
namespace {

#if LDBL_MANT_DIG == 113
using Quadruple = long double;
#else
using Quadruple = __float128;
#endif

// Converts an array of basic elements, of which `size` bytes are in memory's form.
using Converter = void(const std::byte* from, std::byte* to, Count size);

struct Codec {
  Converter* encode;
  Converter* decode;
  // How many times smaller an element is than in memory.
  Count shrinkage = 1;
};

template <std::size_t Width>
void reverse(const std::byte* from, std::byte* to, Count size) {
  for (; size != 0; size -= Width, from += Width, to += Width) {
    std::reverse_copy(from, from + Width, to);
  }
}

template <typename Native, typename External>
void encode(const std::byte* from, std::byte* to, Count size) {
  for (; size != 0; size -= sizeof(Native), from += sizeof(Native), to += sizeof(External)) {
    Native value;
    std::memcpy(&value, from, sizeof value);
    if constexpr (sizeof(External) < sizeof(Native)) {
      if (!std::in_range<External>(value)) {
        fail(ErrorClass::kConversion, "{} does not fit in the {} bytes that it has in external32",
             value, sizeof(External));
      }
    }
    const auto external = static_cast<External>(value);
    reverse<sizeof external>(bytes_of(external).data(), to, sizeof external);
  }
}

template <typename Native, typename External>
void decode(const std::byte* from, std::byte* to, Count size) {
  for (; size != 0; size -= sizeof(Native), from += sizeof(External), to += sizeof(Native)) {
    External external;
    reverse<sizeof external>(from, reinterpret_cast<std::byte*>(&external), sizeof external);
    const auto value = static_cast<Native>(external);
    std::memcpy(to, &value, sizeof value);
  }
}

// Any byte but zero is true.
void copy_truths(const std::byte* from, std::byte* to, Count size) {
  std::transform(from, from + size, to,
                 [](std::byte truth) { return static_cast<std::byte>(truth != std::byte()); });
}

template <typename Native, typename External>
constexpr Codec kConverted{encode<Native, External>, decode<Native, External>,
                           sizeof(Native) / sizeof(External)};
template <std::size_t Width>
constexpr Codec kReversed{reverse<Width>, reverse<Width>};

Codec codec_of(Predefined id) {
  switch (id) {
    case Predefined::kLong: return kConverted<std::int64_t, std::int32_t>;
    case Predefined::kUnsignedLong: return kConverted<std::uint64_t, std::uint32_t>;
    case Predefined::kWchar: return kConverted<std::uint32_t, std::uint16_t>;
    case Predefined::kCBool:
    case Predefined::kCxxBool: return {copy_truths, copy_truths};
    default: break;
  }
  const Scalar scalar = describe(id).value;
  if (scalar == Scalar::kLongDouble) return kConverted<long double, Quadruple>;
  switch (size_of(scalar)) {
    case 1: return kReversed<1>;
    case 2: return kReversed<2>;
    case 4: return kReversed<4>;
    case 8: return kReversed<8>;
    default: return kReversed<16>;
  }
}

// Calls `convert(codec, offset, batch)` for each batch of like elements in `size` packed bytes.
template <typename Convert>
void in_batches(const Type& type, Count size, Convert convert) {
  if (size == 0) return;
  std::array<std::byte, 4 * kKiB> room;
  Count offset = 0;
  type.shape().signature->for_each_stretch(size, [&](Predefined id, Count stretch) {
    const Codec codec = codec_of(id);
    for (const Count end = offset + stretch; offset != end;) {
      const MutableBytes batch(room.data(), std::min(std::ssize(room), end - offset));
      convert(codec, offset, batch);
      offset += std::ssize(batch);
    }
  });
}

}  // namespace

Count external32_size(Predefined id) {
  const Description& type = describe(id);
  return static_cast<Count>(size_of(type.value) + size_of(type.second)) / codec_of(id).shrinkage;
}

void to_external32(const Type& type, const Buffer& data, std::byte* to) {
  in_batches(type, data.size, [&](const Codec& codec, Count offset, MutableBytes batch) {
    data.pack(offset, batch);
    codec.encode(batch.data(), to, std::ssize(batch));
    to += std::ssize(batch) / codec.shrinkage;
  });
}

void from_external32(const Type& type, const std::byte* from, const Buffer& room, Count size) {
  in_batches(type, size, [&](const Codec& codec, Count offset, MutableBytes batch) {
    codec.decode(from, batch.data(), std::ssize(batch));
    room.unpack(offset, batch);
    from += std::ssize(batch) / codec.shrinkage;
  });
}

}  // namespace railmpi::datatype
