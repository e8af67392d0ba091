#include "engine/wire.hpp"

#include <gtest/gtest.h>

namespace railmpi::engine {
namespace {

TEST(Wire, AFrameCarriesAnyContextInSixteenBytes) {
  static_assert(sizeof(wire::Eager) == 16);
  for (const ContextId context : {ContextId{0}, ContextId{1} << 32, kLastContext}) {
    const Envelope envelope{context, 7, INT32_MAX};
    const wire::Eager eager(envelope);
    const wire::Rts rts(envelope);
    EXPECT_EQ(eager.envelope(), envelope);
    EXPECT_EQ(rts.envelope(), envelope);
    EXPECT_EQ(wire::kind_of(bytes_of(eager)), wire::Kind::kEager);
    EXPECT_EQ(wire::kind_of(bytes_of(rts)), wire::Kind::kRts);
    const auto mistaken = ByteReader(bytes_of(rts)).get<wire::Eager>();
    EXPECT_FALSE(mistaken.is_of_its_kind());
    EXPECT_GT(mistaken.envelope().context, kLastContext);
  }
}

}  // namespace
}  // namespace railmpi::engine
