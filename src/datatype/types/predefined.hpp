// The types that MPI names, and what each holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace railmpi::datatype {

// Each is its name in MPI without the prefix, in camel case.
// clang-format off
enum class Predefined : std::uint8_t {
  kAint, kCount, kOffset, kPacked, kByte, kChar, kWchar, kCharacter,
  kSignedChar, kShort, kInt, kLong, kLongLong,
  kUnsignedChar, kUnsignedShort, kUnsigned, kUnsignedLong, kUnsignedLongLong,
  kInt8T, kInt16T, kInt32T, kInt64T, kUint8T, kUint16T, kUint32T, kUint64T,
  kFloat, kDouble, kLongDouble, kCFloat16, kBfloat16, kCBool, kCxxBool,
  kCFloatComplex, kCDoubleComplex, kCLongDoubleComplex,
  kCxxFloatComplex, kCxxDoubleComplex, kCxxLongDoubleComplex,
  kInteger, kInteger1, kInteger2, kInteger4, kInteger8, kInteger16,
  kLogical, kLogical1, kLogical2, kLogical4, kLogical8, kLogical16,
  kReal, kDoublePrecision, kReal2, kReal4, kReal8, kReal16,
  kComplex, kDoubleComplex, kComplex4, kComplex8, kComplex16, kComplex32,
  kFloatInt, kDoubleInt, kLongInt, k2Int, kShortInt, kLongDoubleInt,
  k2Real, k2DoublePrecision, k2Integer,
  kLb, kUb,
};
// clang-format on
inline constexpr std::size_t kPredefinedCount = static_cast<std::size_t>(Predefined::kUb) + 1;

// The groups by which the standard says what may be reduced, and how.
enum class Category : std::uint8_t {
  kOpaque,
  kInteger,
  kFloating,
  kLogical,
  kComplex,
  kPair,
  kMarker,
};

// How the machine stores a number.
// clang-format off
enum class Scalar : std::uint8_t {
  kInt8, kInt16, kInt32, kInt64, kInt128, kUint8, kUint16, kUint32, kUint64,
  kBfloat16, kFloat16, kFloat32, kFloat64, kLongDouble, kFloat128,
  kNone,
};
// clang-format on

struct Description {
  Predefined id;
  std::string_view name;
  Category category;
  Scalar value;
  // The imaginary part of a complex number, or the index of a pair.
  Scalar second = Scalar::kNone;
};

const Description& describe(Predefined);

// A scalar's alignment is its size.
std::size_t size_of(Scalar);

}  // namespace railmpi::datatype
