#include "datatype/types/constructors.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <complex>
#include <numeric>

#include "unit/datatype/errors.hpp"

namespace railmpi::datatype {
namespace {

using test::refused;
using List = std::vector<Count>;
using enum ErrorClass;

constexpr ArrayConstants kStandard;
constexpr Count kHuge = Count{1} << 40;

const TypePtr byte = make_predefined(Predefined::kByte);
const TypePtr integer = make_predefined(Predefined::kInt);
const TypePtr real = make_predefined(Predefined::kDouble);

std::span<const Loop> loops_of(const TypePtr& type) { return type->shape().pattern->loops(); }

template <typename Value>
void expect_pair(Predefined id) {
  struct Pair {
    Value value;
    int index;
  };
  const TypePtr type = make_predefined(id);
  EXPECT_EQ(type->size(), sizeof(Value) + sizeof(int));
  EXPECT_EQ(type->extent(), sizeof(Pair));
  EXPECT_EQ(type->true_extent(), offsetof(Pair, index) + sizeof(int));
  EXPECT_EQ(type->basic_elements_in(type->size()), 2);
}

TEST(Predefined, PairsAreLaidOutAsStructs) {
  expect_pair<short>(Predefined::kShortInt);
  expect_pair<int>(Predefined::k2Int);
  expect_pair<long>(Predefined::kLongInt);
  expect_pair<float>(Predefined::kFloatInt);
  expect_pair<double>(Predefined::kDoubleInt);
  expect_pair<long double>(Predefined::kLongDoubleInt);
}

TEST(Predefined, AComplexNumberIsOneElementAlignedAsItsParts) {
  const TypePtr type = make_predefined(Predefined::kCDoubleComplex);
  EXPECT_EQ(type->basic_elements_in(16), 1);
  EXPECT_EQ(type->shape().alignment, alignof(std::complex<double>));
}

TEST(Predefined, OnlyTheOriginalIsNamed) {
  EXPECT_EQ(integer->predefined(), Predefined::kInt);
  EXPECT_EQ(make_dup(integer)->predefined(), std::nullopt);
  EXPECT_EQ(make_alias(integer, Combiner::kF90Integer, List{9})->predefined(), std::nullopt);
}

TEST(Layout, DoesNotGrowWithCounts) {
  const TypePtr type = make_contiguous(1 << 10, make_vector(kHuge, 2, 3, real));
  EXPECT_EQ(type->size(), kHuge * 16 << 10);
  ASSERT_EQ(loops_of(type).size(), 1);
  EXPECT_EQ(loops_of(type)[0].body->loops().size(), 1);
}

TEST(Layout, JoinsRunsThatTouch) {
  const std::array types{real, integer, integer};
  EXPECT_TRUE(make_struct(List{1, 1, 1}, List{0, 8, 12}, types)->dense());
  EXPECT_TRUE(make_vector(5, 3, 3, integer)->dense());
  EXPECT_FALSE(make_vector(5, 1, -1, integer)->dense());
}

TEST(Layout, FindsTheStrideOfAnIndexedType) {
  List places(1000);
  for (std::size_t block = 0; block < places.size(); ++block) places[block] = 3 * block;
  const TypePtr type = make_indexed_block(2, places, integer);
  ASSERT_EQ(loops_of(type).size(), 1);
  EXPECT_EQ(loops_of(type)[0].stride, 12);
}

TEST(Layout, KeepsLoopsOfDifferentStridesApart) {
  const std::array types{make_vector(2, 1, 2, byte), make_vector(2, 1, 3, byte)};
  std::array<char, 4> packed{};
  make_struct(List{1, 1}, List{0, 4}, types)
      ->buffer("abcdefgh", 1)
      .pack(0, std::as_writable_bytes(std::span(packed)));
  EXPECT_EQ(std::string_view(packed.data(), 4), "aceh");
}

TEST(Layout, OutlivesTheTypesItWasMadeFrom) {
  const PatternPtr pattern = make_vector(2, 1, 2, make_vector(2, 1, 2, byte))->shape().pattern;
  const Layout layout(pattern, 0);
  std::array<char, 4> packed{};
  gather(layout, text_bytes("abcdefghi").data(), 0, std::as_writable_bytes(std::span(packed)));
  EXPECT_EQ(std::string_view(packed.data(), 4), "acgi");
}

TEST(Buffer, SeeksFarIntoAMessage) {
  // A stride of zero reads the same four bytes for ever.
  const TypePtr type = make_hvector(kHuge, 1, 0, integer);
  std::array<char, 5> packed{};
  type->buffer("abcd", 1).pack(4 * kHuge - 5, std::as_writable_bytes(std::span(packed)));
  EXPECT_EQ(std::string_view(packed.data(), 5), "dabcd");
}

TEST(Buffer, OneElementOfAPaddedTypeIsContiguous) {
  const TypePtr type = make_predefined(Predefined::kDoubleInt);
  EXPECT_TRUE(type->buffer(nullptr, 1).contiguous());
  EXPECT_FALSE(type->buffer(nullptr, 2).contiguous());
}

TEST(Buffer, TakesAbsoluteAddresses) {
  int first = 1;
  static int second = 2;
  const List addresses{reinterpret_cast<Count>(&second), reinterpret_cast<Count>(&first)};
  const TypePtr type = make_hindexed_block(1, addresses, integer);
  const std::array<int, 2> message{7, 8};
  type->buffer(nullptr, 1).unpack(0, bytes_of(message));
  EXPECT_EQ(second, 7);
  EXPECT_EQ(first, 8);
}

TEST(Buffer, CopiesMoreThanItsBounceBufferHolds) {
  constexpr int kCount = 5000;
  std::vector<int> from(2 * kCount);
  std::vector<int> to(3 * kCount);
  std::iota(from.begin(), from.end(), 0);
  copy(make_resized(integer, 0, 8)->buffer(from.data(), kCount),
       make_resized(integer, 0, 12)->buffer(to.data(), kCount), kCount * sizeof(int));
  for (int index = 0; index < kCount; ++index) ASSERT_EQ(to[3 * index], 2 * index);
}

auto all(const auto& array) { return std::vector(array.begin(), array.end()); }

TEST(Contents, FollowTheFormOfTheCall) {
  using testing::ElementsAre;
  const TypePtr small = make_hindexed(List{2, 3}, List{40, 8}, integer);
  EXPECT_EQ(small->contents().combiner, Combiner::kHindexed);
  EXPECT_THAT(all(small->contents().integers), ElementsAre(2, 2, 3));
  EXPECT_THAT(all(small->contents().addresses), ElementsAre(40, 8));
  EXPECT_THAT(all(small->contents().types), ElementsAre(integer));

  const TypePtr large = make_subarray({List{5, 6}, List{2, 3}, List{1, 0}, kStandard.order_c}, real,
                                      kStandard, Form::kLarge);
  EXPECT_THAT(all(large->contents().integers), ElementsAre(2, kStandard.order_c));
  EXPECT_THAT(all(large->contents().large_counts), ElementsAre(5, 6, 2, 3, 1, 0));
}

TEST(Refusal, NegativeNumbers) {
  EXPECT_TRUE(refused(kCount, "-1", [] { make_contiguous(-1, integer); }));
  EXPECT_TRUE(refused(kCount, "-2", [] { make_vector(-2, 1, 1, integer); }));
  EXPECT_TRUE(refused(kCount, "-3", [] { make_hvector(2, -3, 1, integer); }));
  EXPECT_TRUE(refused(kCount, "-4 of block 1", [] {
    make_indexed(List{1, -4}, List{0, 1}, real);
  }));
  EXPECT_TRUE(refused(kCount, "-5", [] { make_indexed_block(-5, List{}, real); }));
  EXPECT_TRUE(refused(kCount, "-6", [] { real->buffer(nullptr, -6); }));
}

TEST(Refusal, Overflow) {
  const TypePtr large = make_contiguous(kHuge, real);
  EXPECT_TRUE(refused(kCount, "64 bits", [&] { large->buffer(nullptr, kHuge); }));
  EXPECT_TRUE(refused(kValueTooLarge, "64 bits", [&] { make_contiguous(kHuge, large); }));
  EXPECT_TRUE(refused(kValueTooLarge, "64 bits", [&] { make_hvector(kHuge, 1, 0, large); }));
  EXPECT_TRUE(refused(kValueTooLarge, "64 bits", [] { make_resized(real, INT64_MAX, 1); }));
  EXPECT_TRUE(refused(kValueTooLarge, "64 bits", [] {
    make_hindexed_block(1, List{INT64_MIN, INT64_MAX - 8}, real);
  }));
  EXPECT_TRUE(refused(kValueTooLarge, "64 bits", [] {
    make_subarray({List{kHuge, kHuge}, List{1, 1}, List{0, 0}, kStandard.order_c}, real);
  }));
}

TEST(Refusal, BadSubarrays) {
  const auto make = [](Count size, Count subsize, Count start, int order = kStandard.order_c) {
    return [=] { make_subarray({List{4, size}, List{1, subsize}, List{0, start}, order}, real); };
  };
  EXPECT_TRUE(refused(kArg, "size -1 of dimension 1", make(-1, 0, 0)));
  EXPECT_TRUE(refused(kArg, "subsize 6", make(5, 6, 0)));
  EXPECT_TRUE(refused(kArg, "start 3", make(5, 3, 3)));
  EXPECT_TRUE(refused(kArg, "start -1", make(5, 3, -1)));
  EXPECT_TRUE(refused(kArg, "order 99", make(5, 3, 0, 99)));
  EXPECT_TRUE(refused(kDims, "0 dimensions", [] { make_subarray({}, real); }));
}

TEST(Refusal, BadDarrays) {
  const auto make = [](int rank, Count distribution, Count argument, Count grid) {
    return [=] {
      make_darray(
          {2, rank, List{9}, List{distribution}, List{argument}, List{grid}, kStandard.order_c},
          real);
    };
  };
  EXPECT_TRUE(refused(kRank, "rank 2", make(2, kStandard.distribute_block, 5, 2)));
  EXPECT_TRUE(refused(kArg, "3 processes, not 2", make(0, kStandard.distribute_block, 5, 3)));
  EXPECT_TRUE(refused(kArg, "argument 4", make(0, kStandard.distribute_block, 4, 2)));
  EXPECT_TRUE(refused(kArg, "argument 0", make(0, kStandard.distribute_cyclic, 0, 2)));
  EXPECT_TRUE(refused(kArg, "distribution 99", make(0, 99, 5, 2)));
}

}  // namespace
}  // namespace railmpi::datatype
