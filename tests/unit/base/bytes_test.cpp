#include "base/bytes.hpp"

#include <gtest/gtest.h>

namespace railmpi {
namespace {

TEST(Bytes, ReadsWhatWasWritten) {
  const Bytes record = ByteWriter().put(std::uint16_t{7}).put_text("rail").put_sized({}).take();
  ByteReader reader(record);
  EXPECT_EQ(reader.get<std::uint16_t>(), 7);
  EXPECT_EQ(reader.get_text(), "rail");
  EXPECT_TRUE(reader.get_sized().empty());
  EXPECT_TRUE(reader.rest().empty());
}

TEST(Bytes, RefusesEveryCutOfARecord) {
  const Bytes record = ByteWriter().put_text("rail").take();
  for (std::size_t size = 0; size < record.size(); ++size) {
    EXPECT_THROW(ByteReader(ByteView(record).first(size)).get_text(), Error) << size;
  }
}

TEST(Bytes, CopiesExactlyTheSizeAskedFor) {
  Bytes from(40);
  for (std::size_t i = 0; i < from.size(); ++i) from[i] = static_cast<std::byte>(i + 1);
  for (std::size_t size = 0; size <= from.size(); ++size) {
    Bytes to(from.size() + 2);
    Bytes expected = to;
    std::copy_n(from.begin(), size, expected.begin() + 1);
    copy_bytes(&to[1], from.data(), size);
    EXPECT_EQ(to, expected) << size;
  }
}

}  // namespace
}  // namespace railmpi
