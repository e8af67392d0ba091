#include "collective/schedule/fusion.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "datatype/types/constructors.hpp"

namespace railmpi::collective {
namespace {

// Four fragments come in every order. One that is declined goes to the buffer, as in the engine.
TEST(Fusion, CombinesEachElementOnceAndTakesFragmentsFromEitherEnd) {
  const datatype::TypePtr type = datatype::make_predefined(datatype::Predefined::kUint32T);
  const datatype::Reduction sum(datatype::Operation::kSum, *type);
  const std::array<std::uint32_t, 4> theirs{10, 20, 30, 40};
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  do {
    std::array<std::uint32_t, 4> ours{1, 2, 3, 4};
    std::array<std::uint32_t, 4> buffer{};
    Fusion fusion(sum, bytes_of(buffer).data(), bytes_of(ours).data(), room_of(ours), true);
    int declined = 0;
    for (const std::size_t at : order) {
      if (fusion.take(at * sizeof theirs[at], bytes_of(theirs[at]))) continue;
      buffer[at] = theirs[at];
      ++declined;
    }
    fusion.finish();
    EXPECT_EQ(ours, (std::array<std::uint32_t, 4>{11, 22, 33, 44}));
    if (std::ranges::is_sorted(order) || std::ranges::is_sorted(order, std::greater())) {
      EXPECT_EQ(declined, 0);
    }
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace railmpi::collective
