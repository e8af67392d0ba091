#include "datatype/reduce/kernels.hpp"

#include <functional>

#include "datatype/reduce/elementwise.hpp"
#include "datatype/reduce/small_floats.hpp"

namespace railmpi::datatype {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Float128 = __float128;
#else
using Float128 = long double;
#endif

template <typename T>
void multiply_complex(const std::byte* left, const std::byte* right, std::byte* out,
                      std::size_t size) {
  for (std::size_t real = 0; real < size; real += 2 * sizeof(T)) {
    const std::size_t imaginary = real + sizeof(T);
    const T a = load<T>(left + real);
    const T b = load<T>(left + imaginary);
    const T c = load<T>(right + real);
    const T d = load<T>(right + imaginary);
    store(out + real, static_cast<T>(a * c - b * d));
    store(out + imaginary, static_cast<T>(a * d + b * c));
  }
}

template <typename Better, typename Value, typename Index>
void locate(const std::byte* left, const std::byte* right, std::byte* out, std::size_t size) {
  for (std::size_t value = 0; value < size; value += sizeof(Value) + sizeof(Index)) {
    const std::size_t index = value + sizeof(Value);
    const auto left_value = load<Value>(left + value);
    const auto right_value = load<Value>(right + value);
    const auto left_index = load<Index>(left + index);
    const auto right_index = load<Index>(right + index);
    const bool right_wins = Better()(right_value, left_value) ||
                            (right_value == left_value && right_index < left_index);
    store(out + value, right_wins ? right_value : left_value);
    store(out + index, right_wins ? right_index : left_index);
  }
}

void keep_left(const std::byte* left, const std::byte*, std::byte* out, std::size_t size) {
  if (out != left) copy_bytes(out, left, size);
}

void keep_right(const std::byte*, const std::byte* right, std::byte* out, std::size_t size) {
  if (out != right) copy_bytes(out, right, size);
}

template <typename T, typename Unsigned>
Kernel integer_kernel(Operation operation) {
  switch (operation) {
    case Operation::kSum: return combine_each<Sum, Unsigned>;
    case Operation::kProd: return combine_each<Product, Unsigned>;
    case Operation::kMin: return combine_each<Minimum, T>;
    case Operation::kMax: return combine_each<Maximum, T>;
    case Operation::kBand: return combine_each<BitAnd, Unsigned>;
    case Operation::kBor: return combine_each<BitOr, Unsigned>;
    case Operation::kBxor: return combine_each<BitXor, Unsigned>;
    case Operation::kLand: return combine_each<Logical<BitAnd>, Unsigned>;
    case Operation::kLor: return combine_each<Logical<BitOr>, Unsigned>;
    case Operation::kLxor: return combine_each<Logical<BitXor>, Unsigned>;
    default: return nullptr;
  }
}

// MPICH has these, though the standard has not.
template <typename Connective, typename T>
void connect_floats(const std::byte* left, const std::byte* right, std::byte* out,
                    std::size_t size) {
  for (std::size_t at = 0; at < size; at += sizeof(T)) {
    const bool truth = Connective()(load<T>(left + at) != 0.0F, load<T>(right + at) != 0.0F);
    store(out + at, static_cast<T>(truth ? 1.0F : 0.0F));
  }
}

template <typename T>
Kernel floating_kernel(Operation operation, bool complex) {
  switch (operation) {
    case Operation::kSum: return combine_each<Sum, T>;
    case Operation::kProd: return complex ? multiply_complex<T> : combine_each<Product, T>;
    case Operation::kMin: return combine_each<Minimum, T>;
    case Operation::kMax: return combine_each<Maximum, T>;
    case Operation::kLand: return connect_floats<std::logical_and<>, T>;
    case Operation::kLor: return connect_floats<std::logical_or<>, T>;
    case Operation::kLxor: return connect_floats<std::not_equal_to<>, T>;
    default: return nullptr;
  }
}

Kernel number_kernel(Operation operation, Scalar scalar, bool complex) {
  switch (scalar) {
    case Scalar::kInt8: return integer_kernel<std::int8_t, std::uint8_t>(operation);
    case Scalar::kInt16: return integer_kernel<std::int16_t, std::uint16_t>(operation);
    case Scalar::kInt32: return integer_kernel<std::int32_t, std::uint32_t>(operation);
    case Scalar::kInt64: return integer_kernel<std::int64_t, std::uint64_t>(operation);
    case Scalar::kInt128: return integer_kernel<__int128_t, __uint128_t>(operation);
    case Scalar::kUint8: return integer_kernel<std::uint8_t, std::uint8_t>(operation);
    case Scalar::kUint16: return integer_kernel<std::uint16_t, std::uint16_t>(operation);
    case Scalar::kUint32: return integer_kernel<std::uint32_t, std::uint32_t>(operation);
    case Scalar::kUint64: return integer_kernel<std::uint64_t, std::uint64_t>(operation);
    case Scalar::kBfloat16: return floating_kernel<Bfloat16>(operation, complex);
    case Scalar::kFloat16: return floating_kernel<Float16>(operation, complex);
    case Scalar::kFloat32: return floating_kernel<float>(operation, complex);
    case Scalar::kFloat64: return floating_kernel<double>(operation, complex);
    case Scalar::kLongDouble: return floating_kernel<long double>(operation, complex);
    case Scalar::kFloat128: return floating_kernel<Float128>(operation, complex);
    case Scalar::kNone: break;
  }
  return nullptr;
}

template <typename Better>
Kernel pair_kernel(const Description& pair) {
  const bool int_index = pair.second == Scalar::kInt32;
  switch (pair.value) {
    case Scalar::kInt16: return locate<Better, std::int16_t, int>;
    case Scalar::kInt32: return locate<Better, std::int32_t, int>;
    case Scalar::kInt64: return locate<Better, std::int64_t, int>;
    case Scalar::kFloat32:
      return int_index ? locate<Better, float, int> : locate<Better, float, float>;
    case Scalar::kFloat64:
      return int_index ? locate<Better, double, int> : locate<Better, double, double>;
    case Scalar::kLongDouble: return locate<Better, long double, int>;
    default: return nullptr;
  }
}

bool allows(Category category, Operation operation) {
  const bool integer = category == Category::kInteger;
  const bool real = integer || category == Category::kFloating;
  switch (operation) {
    case Operation::kSum:
    case Operation::kProd: return real || category == Category::kComplex;
    case Operation::kMin:
    case Operation::kMax: return real;
    case Operation::kBand:
    case Operation::kBor:
    case Operation::kBxor: return integer;
    case Operation::kLand:
    case Operation::kLor:
    case Operation::kLxor: return real || category == Category::kLogical;
    case Operation::kMinloc:
    case Operation::kMaxloc: return category == Category::kPair;
    case Operation::kReplace:
    case Operation::kNoOp: break;
  }
  return category != Category::kMarker;
}

}  // namespace

Kernel find_kernel(Operation operation, const Description& type) {
  if (!allows(type.category, operation)) return nullptr;
  switch (operation) {
    case Operation::kReplace: return keep_left;
    case Operation::kNoOp: return keep_right;
    case Operation::kMinloc: return pair_kernel<std::less<>>(type);
    case Operation::kMaxloc: return pair_kernel<std::greater<>>(type);
    default: break;
  }
  const bool complex = type.category == Category::kComplex;
  if (!complex || operation == Operation::kSum) {
    if (const Kernel kernel = find_vector_kernel(operation, type.value)) return kernel;
  }
  return number_kernel(operation, type.value, complex);
}

}  // namespace railmpi::datatype
