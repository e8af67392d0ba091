#include "engine/protocol/protocols.hpp"

#include <gtest/gtest.h>

namespace railmpi::engine {
namespace {

using enum transport::Capability;
using wire::ProtocolId;

const transport::Capabilities kEveryKind[] = {{}, {kSameHost}, {kRead}, {kRead, kRails}};

TEST(ProtocolTable, AMessageThatFitsAFrameNeedsNoCapability) {
  for (const transport::Capabilities can : kEveryKind) {
    EXPECT_EQ(choose_protocol({.capabilities = can, .fits_a_frame = true}), ProtocolId::kEager);
    EXPECT_EQ(choose_protocol({.capabilities = can, .fits_a_frame = true, .synchronous = true}),
              ProtocolId::kSynchronousEager);
  }
}

TEST(ProtocolTable, ALargeMessageTakesTheBestThatTheProviderOffers) {
  const auto choice = [](transport::Capabilities can, bool readable) {
    return choose_protocol({.capabilities = can, .readable = readable});
  };
  EXPECT_EQ(choice({}, true), ProtocolId::kPipeline);
  EXPECT_EQ(choice({kRead}, true), ProtocolId::kRead);
  EXPECT_EQ(choice({kRead}, false), ProtocolId::kPipeline);
  EXPECT_EQ(choice({kRead, kRails}, true), ProtocolId::kStripedRead);
  EXPECT_EQ(choice({kRead, kRails}, false), ProtocolId::kPipeline);
  EXPECT_EQ(choice({kSameHost}, true), ProtocolId::kHostCopy);
  EXPECT_EQ(choice({kSameHost}, false), ProtocolId::kHostCopy);
}

}  // namespace
}  // namespace railmpi::engine
