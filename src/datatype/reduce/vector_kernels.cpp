// The common reductions in vector instructions.
#include <cstdint>

#include "datatype/reduce/elementwise.hpp"
#include "datatype/reduce/kernels.hpp"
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
}

template <typename Op, typename T>
void combine(const std::byte* left, const std::byte* right, std::byte* out, std::size_t size) {
  const hn::ScalableTag<T> lanes;
  const std::size_t width = hn::Lanes(lanes) * sizeof(T);
  std::size_t at = 0;
  for (; at + width <= size; at += width) {
    const auto result =
        combine_vectors<Op>(hn::LoadU(lanes, reinterpret_cast<const T*>(left + at)),
                            hn::LoadU(lanes, reinterpret_cast<const T*>(right + at)));
    hn::StoreU(result, lanes, reinterpret_cast<T*>(out + at));
  }
  combine_each<Op, T>(left + at, right + at, out + at, size - at);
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
