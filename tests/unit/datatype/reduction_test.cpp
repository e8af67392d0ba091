#include "datatype/reduce/reduction.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <complex>
#include <map>
#include <random>

#include "datatype/reduce/kernels.hpp"
#include "datatype/reduce/small_floats.hpp"
#include "datatype/types/constructors.hpp"
#include "unit/datatype/errors.hpp"
#include "unit/datatype/instruction_sets.hpp"
#include "unit/datatype/property.hpp"

namespace railmpi::datatype {
namespace {

using test::pick;
using test::require;
using enum Operation;
using P = Predefined;

template <typename T>
T expected_result(Operation operation, T left, T right) {
  if (operation == kMin) return std::min(left, right);
  if (operation == kMax) return std::max(left, right);
  if constexpr (std::is_floating_point_v<T>) {
    return operation == kSum ? left + right : left * right;
  } else {
    const auto a = static_cast<std::uint64_t>(static_cast<std::make_unsigned_t<T>>(left));
    const auto b = static_cast<std::uint64_t>(static_cast<std::make_unsigned_t<T>>(right));
    switch (operation) {
      case kSum: return a + b;
      case kProd: return a * b;
      case kBand: return a & b;
      case kBor: return a | b;
      case kBxor: return a ^ b;
      case kLand: return a != 0 && b != 0;
      case kLor: return a != 0 || b != 0;
      default: return (a != 0) != (b != 0);
    }
  }
}

// Any length, any alignment, and the result in either operand or in neither.
template <typename T>
void check_against_a_loop(Predefined id) {
  test::check_property(150, [&] {
    const auto last = static_cast<int>(std::is_floating_point_v<T> ? kMax : kLxor);
    const auto operation = static_cast<Operation>(pick(0, last));
    const std::size_t size =
        (pick(0, 3) == 0 ? pick(0, 1500 / sizeof(T)) : pick(0, 70)) * sizeof(T);
    std::mt19937_64 generator(pick(0, 1000));
    const auto random = [&] {
      return static_cast<T>(generator() % 4 == 0 ? 0 : static_cast<std::int64_t>(generator()));
    };
    Bytes memory(3 * size + 8);
    std::byte* const left = memory.data() + pick(0, 7);
    std::vector<T> expected;
    for (std::size_t at = 0; at < size; at += sizeof(T)) {
      const T a = random();
      const T b = random();
      std::memcpy(left + at, &a, sizeof a);
      std::memcpy(left + size + at, &b, sizeof b);
      expected.push_back(expected_result(operation, a, b));
    }
    std::byte* const out = left + pick(0, 2) * size;
    find_kernel(operation, describe(id))(left, left + size, out, size);
    std::vector<T> actual(expected.size());
    copy_bytes(reinterpret_cast<std::byte*>(actual.data()), out, size);
    require(actual == expected, fmt::format("{} of {}", name_of(operation), describe(id).name));
  });
}

TEST(Kernels, AgreeWithScalarLoops) {
  on_each_instruction_set([] {
    check_against_a_loop<signed char>(P::kSignedChar);
    check_against_a_loop<short>(P::kShort);
    check_against_a_loop<int>(P::kInt);
    check_against_a_loop<long>(P::kLong);
    check_against_a_loop<unsigned char>(P::kUnsignedChar);
    check_against_a_loop<unsigned short>(P::kUnsignedShort);
    check_against_a_loop<unsigned>(P::kUnsigned);
    check_against_a_loop<unsigned long>(P::kUnsignedLong);
    check_against_a_loop<float>(P::kFloat);
    check_against_a_loop<double>(P::kDouble);
    check_against_a_loop<long double>(P::kLongDouble);
  });
}

template <typename T>
T reduced(Operation operation, Predefined id, T left, T right) {
  Reduction(operation, *make_predefined(id)).apply(&left, &right, 1);
  return right;
}

TEST(Kernels, TreatNanAlikeInVectorsAndInTheTail) {
  const std::vector<double> left(9, NAN);
  std::vector<double> right(9, 1.0);
  Reduction(kMin, *make_predefined(P::kDouble)).apply(left.data(), right.data(), 9);
  for (const double result : right) EXPECT_TRUE(std::isnan(result));
}

TEST(Kernels, GiveTheSameBitsWithEveryInstructionSet) {
  const std::array specials{0.0,      -0.0,     1.0,       -1.0,         0x1p-1074,
                            0x1p1023, HUGE_VAL, -HUGE_VAL, std::nan("5")};
  std::vector<double> left;
  std::vector<double> right;
  for (const double one : specials) {
    left.insert(left.end(), specials.size(), one);
    right.insert(right.end(), specials.begin(), specials.end());
  }
  const auto data = [](const auto& numbers) { return std::as_bytes(std::span(numbers)).data(); };
  for (const Operation operation : {kSum, kProd, kMin, kMax}) {
    std::vector<Bytes> results;
    on_each_instruction_set([&] {
      Bytes& out = results.emplace_back(left.size() * sizeof(double));
      find_kernel(operation, describe(P::kDouble))(data(left), data(right), out.data(), out.size());
      EXPECT_TRUE(out == results.front()) << name_of(operation);
    });
  }
}

TEST(Kernels, ComplexNumbers) {
  using Complex = std::complex<double>;
  EXPECT_EQ(reduced(kSum, P::kDoubleComplex, Complex(1, 2), Complex(3, 5)), Complex(4, 7));
  EXPECT_EQ(reduced(kProd, P::kDoubleComplex, Complex(1, 2), Complex(3, 5)), Complex(-7, 11));
}

TEST(Kernels, WideAndNarrowNumbers) {
  EXPECT_TRUE(reduced<__int128_t>(kProd, P::kInteger16, INT64_MAX, -4) ==
              -4 * __int128_t{INT64_MAX});
  EXPECT_EQ(reduced(kSum, P::kReal2, Float16(1.5F), Float16(2.25F)), 3.75F);
  EXPECT_EQ(reduced(kMin, P::kBfloat16, Bfloat16(1.5F), Bfloat16(-2.0F)), -2.0F);
  // In binary128, 1 + 1 adds one to the exponent, which starts at bit 112.
  EXPECT_TRUE(reduced(kSum, P::kReal16, __uint128_t{0x3fff} << 112, __uint128_t{0x3fff} << 112) ==
              __uint128_t{0x4000} << 112);
}

TEST(Kernels, LocationsBreakTiesByTheLowerIndex) {
  using Pair = std::pair<short, int>;
  EXPECT_EQ(reduced(kMinloc, P::kShortInt, Pair(-1, 9), Pair(2, 3)), Pair(-1, 9));
  EXPECT_EQ(reduced(kMaxloc, P::kShortInt, Pair(-1, 9), Pair(2, 3)), Pair(2, 3));
  EXPECT_EQ(reduced(kMinloc, P::kShortInt, Pair(2, 9), Pair(2, 3)), Pair(2, 3));
  EXPECT_EQ(reduced(kMaxloc, P::kShortInt, Pair(2, 3), Pair(2, 9)), Pair(2, 3));
}

TEST(Kernels, ReplaceAndNoOp) {
  EXPECT_EQ(reduced(kReplace, P::kWchar, L'a', L'b'), L'a');
  EXPECT_EQ(reduced(kNoOp, P::kWchar, L'a', L'b'), L'b');
}

TEST(Float16, EveryValueSurvivesAndMidpointsRoundToEven) {
  const auto encode = [](float value) { return std::bit_cast<std::uint16_t>(Float16(value)); };
  const auto decode = [](int bits) -> float {
    return std::bit_cast<Float16>(static_cast<std::uint16_t>(bits));
  };
  EXPECT_EQ(decode(0x0001), 0x1p-24F);
  EXPECT_EQ(decode(0xc000), -2.0F);
  EXPECT_EQ(decode(0x7bff), 65504.0F);
  EXPECT_EQ(encode(65520.0F), 0x7c00);
  EXPECT_TRUE(std::isnan(decode(encode(NAN))));
  for (int bits = 0; bits < 0x7bff; ++bits) {
    ASSERT_EQ(encode(decode(bits)), bits);
    ASSERT_EQ(encode((decode(bits) + decode(bits + 1)) / 2), bits + bits % 2);
  }
}

TEST(Reduction, IsDefinedForEachCategory) {
  const auto operations_on = [](Predefined id) {
    std::string letters;
    for (int operation = 0; operation <= static_cast<int>(kMaxloc); ++operation) {
      const auto build = [&] {
        Reduction(static_cast<Operation>(operation), *make_predefined(id));
      };
      letters += test::refused(ErrorClass::kOp, "is not defined", build) ? '.' : 'x';
    }
    return letters;
  };
  // sum, prod; min, max; three bitwise; three logical; two with a location
  const std::map<Category, std::string> expected{
      {Category::kInteger, "xxxxxxxxxx.."}, {Category::kFloating, "xxxx...xxx.."},
      {Category::kComplex, "xx.........."}, {Category::kLogical, ".......xxx.."},
      {Category::kPair, "..........xx"},    {Category::kOpaque, "............"},
      {Category::kMarker, "............"}};
  for (std::size_t index = 0; index < kPredefinedCount; ++index) {
    const Description& type = describe(static_cast<Predefined>(index));
    EXPECT_EQ(operations_on(type.id), expected.at(type.category)) << type.name;
  }
}

TEST(Reduction, NamesWhatItRefuses) {
  const std::array types{make_predefined(P::kDouble), make_predefined(P::kInt)};
  const TypePtr mixed = make_struct(std::vector{1, 1}, std::vector{0, 8}, types);
  EXPECT_TRUE(test::refused(ErrorClass::kOp, "MPI_BAND is not defined for MPI_DOUBLE",
                            [&] { Reduction(kBand, *types[0]); }));
  EXPECT_TRUE(test::refused(ErrorClass::kOp, "mixes", [&] { Reduction(kSum, *mixed); }));
}

TEST(Reduction, AppliesToADerivedTypeAndSkipsItsGaps) {
  constexpr int kCount = 3000;
  const TypePtr type = make_vector(kCount, 1, 2, make_predefined(P::kInt));
  const std::vector<int> in(2 * kCount, 5);
  std::vector<int> inout(2 * kCount, 1);
  Reduction(kSum, *type).apply(in.data(), inout.data(), 1);
  for (int index = 0; index < 2 * kCount; ++index) ASSERT_EQ(inout[index], index % 2 == 0 ? 6 : 1);
}

// Subtracts, at the places where the type says that its ints are.
void subtract(const UserFunction& function, const void* in, void* inout, Count count) {
  const auto& type = *reinterpret_cast<const Type*>(function.type_handle);
  for (Count element = 0; element < count; ++element) {
    for (Count index = 0; index < type.size() / 4; ++index) {
      const Displacement place = type.true_lower_bound() + element * type.extent() + 4 * index;
      int& result = *reinterpret_cast<int*>(displaced(inout, place));
      result = *reinterpret_cast<const int*>(displaced(in, place)) - result;
    }
  }
}

TEST(Reduction, GivesAUserFunctionItsOwnLayout) {
  test::check_property(300, [] {
    const Count length = pick(0, 3) == 3 ? 1500 : pick(1, 3);
    const std::vector<Count> start{4 * pick(-2, 2)};
    const Displacement extent = 4 * (length + pick(0, 2)) * (pick(0, 3) == 3 ? -1 : 1);
    const TypePtr type =
        make_resized(make_hindexed_block(length, start, make_predefined(P::kInt)), 0, extent);
    const Count ints = length * pick(0, 4500 / length);

    std::vector<int> memory(3 * ints);
    for (Count index = 0; index < ints; ++index) {
      memory[index] = 5 * index;
      memory[ints + index] = 2 * index;
    }
    auto* const left = reinterpret_cast<std::byte*>(memory.data());
    const Count out = pick(0, 2) * ints;
    Reduction({subtract, nullptr, reinterpret_cast<std::uintptr_t>(type.get())}, *type)
        .combine(left, left + 4 * ints, left + 4 * out, 4 * ints);
    Count right = 0;
    while (right < ints && memory[out + right] == 3 * right) ++right;
    require(right == ints, "left minus right");
  });
}

TEST(Reduction, LetsAUserFunctionAssignWholeStructs) {
  struct Record {
    int key;
    std::array<char, 5000> left_out;
  };
  const auto assign = [](const UserFunction&, const void* in, void* inout, Count count) {
    std::copy_n(static_cast<const Record*>(in), count, static_cast<Record*>(inout));
  };
  const TypePtr type = make_resized(make_predefined(P::kInt), 0, sizeof(Record));
  const std::array left{1, 2, 3};
  std::array right{4, 5, 6};
  auto* const out = reinterpret_cast<std::byte*>(right.data());
  Reduction({assign}, *type).combine(bytes_of(left).data(), out, out, sizeof right);
  EXPECT_EQ(right, left);
}

}  // namespace
}  // namespace railmpi::datatype
