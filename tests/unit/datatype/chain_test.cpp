// Types that are built one block at a time, and so nest as deep as they are long.
#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <random>

#include "datatype/pack/runs.hpp"
#include "datatype/types/constructors.hpp"
#include "datatype/types/stored.hpp"

namespace railmpi::datatype {
namespace {

constexpr Count kLinks = 30000;

struct Chain {
  TypePtr type = make_predefined(Predefined::kByte);
  // Of each packed byte.
  std::deque<Displacement> places{0};
  Count elements = 1;
};

// `percent_in_front` of the blocks go before the others in the type map.
Chain make_chain(unsigned percent_in_front) {
  const std::array basics{make_predefined(Predefined::kByte), make_predefined(Predefined::kShort)};
  std::minstd_rand random(percent_in_front + 1);
  Chain chain;
  for (Count link = 1; link < kLinks; ++link) {
    const TypePtr& basic = basics[random() % 2];
    const Count at = 8 * link + static_cast<Count>(random() % 4);
    const bool in_front = random() % 100 < percent_in_front;
    const std::vector<Count> lengths{1, 1};
    chain.type =
        in_front ? make_struct(lengths, std::vector<Count>{at, 0}, std::array{basic, chain.type})
                 : make_struct(lengths, std::vector<Count>{0, at}, std::array{chain.type, basic});
    const auto side = in_front ? chain.places.begin() : chain.places.end();
    const std::array bytes{at, at + 1};
    chain.places.insert(side, bytes.begin(), bytes.begin() + basic->size());
    ++chain.elements;
  }
  return chain;
}

class LongChain : public testing::TestWithParam<unsigned> {};

TEST_P(LongChain, IsShallowAndKeepsItsTypeMap) {
  const Chain chain = make_chain(GetParam());
  const Type& type = *chain.type;
  ASSERT_EQ(type.size(), std::ssize(chain.places));
  EXPECT_LT(type.shape().pattern->depth(), 40);

  Bytes memory(type.true_extent());
  for (std::size_t at = 0; at < memory.size(); ++at) memory[at] = static_cast<std::byte>(at % 251);
  Bytes packed(type.size());
  const Buffer buffer = type.buffer(memory.data(), 1);
  buffer.pack(0, packed);
  for (Count offset = 0; offset < type.size(); ++offset) {
    ASSERT_EQ(packed[offset], memory[chain.places[offset]]);
    ASSERT_EQ(locate(*buffer.layout, offset), chain.places[offset]);
  }
  EXPECT_EQ(type.basic_elements_in(type.size()), chain.elements);
  EXPECT_EQ(type.basic_elements_in(type.size_of_basic_elements(kLinks / 3)), kLinks / 3);
  EXPECT_EQ(stored_form(chain.type, [](Predefined) { return 1; })->size(), chain.elements);
}

INSTANTIATE_TEST_SUITE_P(Ends, LongChain, testing::Values(0, 50, 100));

}  // namespace
}  // namespace railmpi::datatype
