#include "datatype/types/predefined.hpp"

#include <array>
#include <type_traits>

namespace railmpi::datatype {
namespace {

using enum Predefined;
using C = Category;
using S = Scalar;

static_assert(sizeof(long) == 8 && sizeof(void*) == 8 && sizeof(long double) == 16 &&
                  sizeof(wchar_t) == 4,
              "the table describes a 64-bit Linux");

// The category says which operations a type takes. Where MPICH or Open MPI treats as an integer
// what the standard does not, so does this table, since programs rely on it.
constexpr std::array<Description, kPredefinedCount> kTable{{
    {kAint, "MPI_AINT", C::kInteger, S::kInt64},
    {kCount, "MPI_COUNT", C::kInteger, S::kInt64},
    {kOffset, "MPI_OFFSET", C::kInteger, S::kInt64},
    {kPacked, "MPI_PACKED", C::kOpaque, S::kUint8},
    {kByte, "MPI_BYTE", C::kInteger, S::kUint8},
    {kChar, "MPI_CHAR", C::kInteger, std::is_signed_v<char> ? S::kInt8 : S::kUint8},
    {kWchar, "MPI_WCHAR", C::kOpaque, S::kInt32},
    {kCharacter, "MPI_CHARACTER", C::kInteger, S::kUint8},
    {kSignedChar, "MPI_SIGNED_CHAR", C::kInteger, S::kInt8},
    {kShort, "MPI_SHORT", C::kInteger, S::kInt16},
    {kInt, "MPI_INT", C::kInteger, S::kInt32},
    {kLong, "MPI_LONG", C::kInteger, S::kInt64},
    {kLongLong, "MPI_LONG_LONG_INT", C::kInteger, S::kInt64},
    {kUnsignedChar, "MPI_UNSIGNED_CHAR", C::kInteger, S::kUint8},
    {kUnsignedShort, "MPI_UNSIGNED_SHORT", C::kInteger, S::kUint16},
    {kUnsigned, "MPI_UNSIGNED", C::kInteger, S::kUint32},
    {kUnsignedLong, "MPI_UNSIGNED_LONG", C::kInteger, S::kUint64},
    {kUnsignedLongLong, "MPI_UNSIGNED_LONG_LONG", C::kInteger, S::kUint64},
    {kInt8T, "MPI_INT8_T", C::kInteger, S::kInt8},
    {kInt16T, "MPI_INT16_T", C::kInteger, S::kInt16},
    {kInt32T, "MPI_INT32_T", C::kInteger, S::kInt32},
    {kInt64T, "MPI_INT64_T", C::kInteger, S::kInt64},
    {kUint8T, "MPI_UINT8_T", C::kInteger, S::kUint8},
    {kUint16T, "MPI_UINT16_T", C::kInteger, S::kUint16},
    {kUint32T, "MPI_UINT32_T", C::kInteger, S::kUint32},
    {kUint64T, "MPI_UINT64_T", C::kInteger, S::kUint64},
    {kFloat, "MPI_FLOAT", C::kFloating, S::kFloat32},
    {kDouble, "MPI_DOUBLE", C::kFloating, S::kFloat64},
    {kLongDouble, "MPI_LONG_DOUBLE", C::kFloating, S::kLongDouble},
    {kCFloat16, "MPIX_C_FLOAT16", C::kFloating, S::kFloat16},
    {kBfloat16, "MPIX_BFLOAT16", C::kFloating, S::kBfloat16},
    {kCBool, "MPI_C_BOOL", C::kLogical, S::kUint8},
    {kCxxBool, "MPI_CXX_BOOL", C::kLogical, S::kUint8},
    {kCFloatComplex, "MPI_C_COMPLEX", C::kComplex, S::kFloat32, S::kFloat32},
    {kCDoubleComplex, "MPI_C_DOUBLE_COMPLEX", C::kComplex, S::kFloat64, S::kFloat64},
    {kCLongDoubleComplex, "MPI_C_LONG_DOUBLE_COMPLEX", C::kComplex, S::kLongDouble, S::kLongDouble},
    {kCxxFloatComplex, "MPI_CXX_FLOAT_COMPLEX", C::kComplex, S::kFloat32, S::kFloat32},
    {kCxxDoubleComplex, "MPI_CXX_DOUBLE_COMPLEX", C::kComplex, S::kFloat64, S::kFloat64},
    {kCxxLongDoubleComplex, "MPI_CXX_LONG_DOUBLE_COMPLEX", C::kComplex, S::kLongDouble,
     S::kLongDouble},
    {kInteger, "MPI_INTEGER", C::kInteger, S::kInt32},
    {kInteger1, "MPI_INTEGER1", C::kInteger, S::kInt8},
    {kInteger2, "MPI_INTEGER2", C::kInteger, S::kInt16},
    {kInteger4, "MPI_INTEGER4", C::kInteger, S::kInt32},
    {kInteger8, "MPI_INTEGER8", C::kInteger, S::kInt64},
    {kInteger16, "MPI_INTEGER16", C::kInteger, S::kInt128},
    {kLogical, "MPI_LOGICAL", C::kLogical, S::kInt32},
    {kLogical1, "MPI_LOGICAL1", C::kInteger, S::kInt8},
    {kLogical2, "MPI_LOGICAL2", C::kInteger, S::kInt16},
    {kLogical4, "MPI_LOGICAL4", C::kLogical, S::kInt32},
    {kLogical8, "MPI_LOGICAL8", C::kInteger, S::kInt64},
    {kLogical16, "MPI_LOGICAL16", C::kLogical, S::kInt128},
    {kReal, "MPI_REAL", C::kFloating, S::kFloat32},
    {kDoublePrecision, "MPI_DOUBLE_PRECISION", C::kFloating, S::kFloat64},
    {kReal2, "MPI_REAL2", C::kFloating, S::kFloat16},
    {kReal4, "MPI_REAL4", C::kFloating, S::kFloat32},
    {kReal8, "MPI_REAL8", C::kFloating, S::kFloat64},
    {kReal16, "MPI_REAL16", C::kFloating, S::kFloat128},
    {kComplex, "MPI_COMPLEX", C::kComplex, S::kFloat32, S::kFloat32},
    {kDoubleComplex, "MPI_DOUBLE_COMPLEX", C::kComplex, S::kFloat64, S::kFloat64},
    {kComplex4, "MPI_COMPLEX4", C::kComplex, S::kFloat16, S::kFloat16},
    {kComplex8, "MPI_COMPLEX8", C::kComplex, S::kFloat32, S::kFloat32},
    {kComplex16, "MPI_COMPLEX16", C::kComplex, S::kFloat64, S::kFloat64},
    {kComplex32, "MPI_COMPLEX32", C::kComplex, S::kFloat128, S::kFloat128},
    {kFloatInt, "MPI_FLOAT_INT", C::kPair, S::kFloat32, S::kInt32},
    {kDoubleInt, "MPI_DOUBLE_INT", C::kPair, S::kFloat64, S::kInt32},
    {kLongInt, "MPI_LONG_INT", C::kPair, S::kInt64, S::kInt32},
    {k2Int, "MPI_2INT", C::kPair, S::kInt32, S::kInt32},
    {kShortInt, "MPI_SHORT_INT", C::kPair, S::kInt16, S::kInt32},
    {kLongDoubleInt, "MPI_LONG_DOUBLE_INT", C::kPair, S::kLongDouble, S::kInt32},
    {k2Real, "MPI_2REAL", C::kPair, S::kFloat32, S::kFloat32},
    {k2DoublePrecision, "MPI_2DOUBLE_PRECISION", C::kPair, S::kFloat64, S::kFloat64},
    {k2Integer, "MPI_2INTEGER", C::kPair, S::kInt32, S::kInt32},
    {kLb, "MPI_LB", C::kMarker, S::kNone},
    {kUb, "MPI_UB", C::kMarker, S::kNone},
}};

constexpr bool table_is_in_order() {
  for (std::size_t index = 0; index < kTable.size(); ++index) {
    if (static_cast<std::size_t>(kTable[index].id) != index) return false;
  }
  return true;
}
static_assert(table_is_in_order());

}  // namespace

const Description& describe(Predefined id) { return kTable[static_cast<std::size_t>(id)]; }

std::size_t size_of(Scalar scalar) {
  // clang-format off
  switch (scalar) {
    case S::kInt8: case S::kUint8: return 1;
    case S::kInt16: case S::kUint16: case S::kBfloat16: case S::kFloat16: return 2;
    case S::kInt32: case S::kUint32: case S::kFloat32: return 4;
    case S::kInt64: case S::kUint64: case S::kFloat64: return 8;
    case S::kInt128: case S::kLongDouble: case S::kFloat128: return 16;
    case S::kNone: break;
  }
  // clang-format on
  return 0;
}

}  // namespace railmpi::datatype
