// The common reductions in vector instructions.
#include <cstdint>

#include "datatype/reduce/elementwise.hpp"
#include "datatype/reduce/kernels.hpp"

#define RAILMPI_WITH_AVX512
#include "datatype/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datatype/reduce/vector_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace railmpi::datatype::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

Kernel find(Operation, Scalar) { return nullptr; }

#else

namespace hn = hwy::HWY_NAMESPACE;

// Min and Max treat NaN and signed zeros differently on each architecture; a comparison does not.
template <typename Op, typename Vector>
HWY_INLINE Vector combine_vectors(Vector left, Vector right) {
  if constexpr (std::is_same_v<Op, Sum>) return hn::Add(left, right);
  if constexpr (std::is_same_v<Op, Product>) return hn::Mul(left, right);
  if constexpr (std::is_same_v<Op, Minimum>) return hn::IfThenElse(right < left, right, left);
  if constexpr (std::is_same_v<Op, Maximum>) return hn::IfThenElse(left < right, right, left);
  if constexpr (std::is_same_v<Op, BitAnd>) return hn::And(left, right);
  if constexpr (std::is_same_v<Op, BitOr>) return hn::Or(left, right);
  if constexpr (std::is_same_v<Op, BitXor>) return hn::Xor(left, right);
  if constexpr (requires { typename Op::Bitwise; }) {
    const hn::DFromV<Vector> lanes;
    const Vector one = hn::Set(lanes, 1);
    return combine_vectors<typename Op::Bitwise>(hn::IfThenZeroElse(left == hn::Zero(lanes), one),
                                                 hn::IfThenZeroElse(right == hn::Zero(lanes), one));
  }
}

template <typename Op, typename T, std::size_t kWidth>
HWY_INLINE void combine_at(const std::byte* left, const std::byte* right, std::byte* out,
                           std::size_t at) {
  const hn::FixedTag<T, kWidth / sizeof(T)> lanes;
  const auto result = combine_vectors<Op>(hn::LoadU(lanes, reinterpret_cast<const T*>(left + at)),
                                          hn::LoadU(lanes, reinterpret_cast<const T*>(right + at)));
  hn::StoreU(result, lanes, reinterpret_cast<T*>(out + at));
}

// Under twice kWidth bytes, in ever narrower vectors. A masked store would delay whoever reads the
// result next.
template <typename Op, typename T, std::size_t kWidth>
HWY_INLINE void combine_rest(const std::byte* left, const std::byte* right, std::byte* out,
                             std::size_t at, std::size_t end) {
  if constexpr (kWidth < 16) {
    combine_each<Op, T>(left + at, right + at, out + at, end - at);
  } else {
    if (end - at >= kWidth) {
      combine_at<Op, T, kWidth>(left, right, out, at);
      at += kWidth;
    }
    combine_rest<Op, T, kWidth / 2>(left, right, out, at, end);
  }
}

template <typename Op, typename T>
void combine(const std::byte* left, const std::byte* right, std::byte* out, std::size_t size) {
  constexpr std::size_t kWidth = HWY_LANES(std::uint8_t);
  if (size == sizeof(T)) return combine_each<Op, T>(left, right, out, sizeof(T));
  std::size_t at = 0;
  // A store that straddles two cache lines costs as much as two.
  if (size >= 16 * kWidth) {
    at = -reinterpret_cast<std::uintptr_t>(out) % kWidth / sizeof(T) * sizeof(T);
    combine_rest<Op, T, kWidth / 2>(left, right, out, 0, at);
  }
  for (; at + 2 * kWidth <= size; at += 2 * kWidth) {
    combine_at<Op, T, kWidth>(left, right, out, at);
    combine_at<Op, T, kWidth>(left, right, out, at + kWidth);
  }
  combine_rest<Op, T, kWidth>(left, right, out, at, size);
}

// `Wrapping` is the type in which sums and products of T are taken.
template <typename T, typename Wrapping = T>
Kernel find_for(Operation operation) {
  if (operation == Operation::kSum) return combine<Sum, Wrapping>;
  if (operation == Operation::kMin) return combine<Minimum, T>;
  if (operation == Operation::kMax) return combine<Maximum, T>;
  // There is no instruction that multiplies integers of 8 or 64 bits.
  if constexpr (std::is_floating_point_v<T> || sizeof(T) == 2 || sizeof(T) == 4) {
    if (operation == Operation::kProd) return combine<Product, Wrapping>;
  }
  if constexpr (std::is_integral_v<T>) {
    if (operation == Operation::kBand) return combine<BitAnd, Wrapping>;
    if (operation == Operation::kBor) return combine<BitOr, Wrapping>;
    if (operation == Operation::kBxor) return combine<BitXor, Wrapping>;
    if (operation == Operation::kLand) return combine<Logical<BitAnd>, Wrapping>;
    if (operation == Operation::kLor) return combine<Logical<BitOr>, Wrapping>;
    if (operation == Operation::kLxor) return combine<Logical<BitXor>, Wrapping>;
  }
  return nullptr;
}

Kernel find(Operation operation, Scalar scalar) {
  switch (scalar) {
    case Scalar::kInt8: return find_for<std::int8_t, std::uint8_t>(operation);
    case Scalar::kInt16: return find_for<std::int16_t, std::uint16_t>(operation);
    case Scalar::kInt32: return find_for<std::int32_t, std::uint32_t>(operation);
    case Scalar::kInt64: return find_for<std::int64_t, std::uint64_t>(operation);
    case Scalar::kUint8: return find_for<std::uint8_t>(operation);
    case Scalar::kUint16: return find_for<std::uint16_t>(operation);
    case Scalar::kUint32: return find_for<std::uint32_t>(operation);
    case Scalar::kUint64: return find_for<std::uint64_t>(operation);
    case Scalar::kFloat32: return find_for<float>(operation);
    case Scalar::kFloat64: return find_for<double>(operation);
    default: return nullptr;
  }
}

#endif

}  // namespace railmpi::datatype::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace railmpi::datatype {

Kernel find_vector_kernel(Operation operation, Scalar scalar) {
  return RAILMPI_BEST(find)(operation, scalar);
}

}  // namespace railmpi::datatype
#endif
