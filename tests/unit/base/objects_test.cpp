#include <gtest/gtest.h>

#include <memory>
#include <thread>
#include <vector>

#include "base/objects/small_vector.hpp"
#include "base/objects/spares.hpp"

namespace railmpi {
namespace {

TEST(SmallVector, KeepsItsElementsAsItGrowsAndShrinks) {
  const auto shared = std::make_shared<int>();
  {
    SmallVector<std::pair<int, std::shared_ptr<int>>, 2> pairs;
    for (int index = 0; index < 9; ++index) pairs.push_back({index, shared});
    for (; !pairs.empty(); pairs.pop_back()) {
      pairs.shrink_to_fit();
      EXPECT_EQ(pairs.capacity(), std::max<std::size_t>(pairs.size(), 2));
      EXPECT_EQ(shared.use_count(), 1 + pairs.size());
      EXPECT_EQ(pairs.back().first, pairs.size() - 1);
    }
    pairs.push_back({0, shared});
  }
  EXPECT_EQ(shared.use_count(), 1);
}

struct Numbered final : MadeInSpares<Numbered> {
  std::size_t number = 0;
};

TEST(Spares, NoBlockIsGivenTwiceWhicheverThreadFreesIt) {
  std::vector<std::unique_ptr<Numbered>> all(40);
  const auto renew = [&] {
    for (auto& each : all) each.reset();
    for (std::size_t index = 0; index < all.size(); ++index)
      (all[index] = std::make_unique<Numbered>())->number = index;
    for (std::size_t index = 0; index < all.size(); ++index) EXPECT_EQ(all[index]->number, index);
  };
  for (int round = 0; round < 3; ++round) {
    renew();
    std::thread(renew).join();
  }
}

}  // namespace
}  // namespace railmpi
