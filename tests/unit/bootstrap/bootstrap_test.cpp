#include <gtest/gtest.h>
#include <unistd.h>

#include "bootstrap/abort.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "bootstrap/table.hpp"

namespace railmpi::bootstrap {
namespace {

TEST(Table, GivesBackEachEntry) {
  const std::vector<ByteView> entries{text_bytes("one"), {}, text_bytes("three")};
  const Bytes packed = Table::pack(entries);
  const Table table(packed);
  ASSERT_EQ(table.size(), 3);
  EXPECT_EQ(bytes_text(table.at(0)), "one");
  EXPECT_TRUE(table.at(1).empty());
  EXPECT_EQ(bytes_text(table.at(2)), "three");
  EXPECT_THROW(table.at(3), Error);
}

TEST(Table, NeverReadsPastABlockThatWasCutShort) {
  const std::vector<ByteView> entries{text_bytes("one"), text_bytes("two")};
  const Bytes packed = Table::pack(entries);
  for (std::size_t size = 0; size < packed.size(); ++size) {
    EXPECT_THROW(Table(ByteView(packed).first(size)).at(1), Error) << size;
  }
}

TEST(Roster, KnowsHostsAndTheirLeaders) {
  const std::vector<std::string> names{"a", "b"};
  const Bytes packed = Roster::pack(std::vector{0, 0, 1, 0, 1}, names);
  const Roster roster(packed);
  EXPECT_EQ(roster.rank_count(), 5);
  EXPECT_EQ(roster.host_names(), names);
  EXPECT_EQ(roster.leader_of(1), 2);
  EXPECT_EQ(roster.ranks_on(0), (std::vector{0, 1, 3}));
  EXPECT_THROW(roster.host_of(5), Error);
  EXPECT_THROW(roster.host_of(-1), Error);
}

TEST(SealedFile, CanBeReadButNotChanged) {
  const Fd file = seal(text_bytes("cards"));
  EXPECT_EQ(pwrite(file.get(), "x", 1, 0), -1);
  EXPECT_EQ(ftruncate(file.get(), 0), -1);
  EXPECT_EQ(bytes_text(SealedView(file).bytes()), "cards");
}

TEST(Ticket, SurvivesItsText) {
  const Ticket ticket{.rank = 7, .socket_number = 0xfeed, .password = Secret::random()};
  const Ticket parsed = Ticket::parse(ticket.text());
  EXPECT_EQ(parsed.rank, 7);
  EXPECT_EQ(parsed.socket_number, 0xfeed);
  EXPECT_TRUE(parsed.password == ticket.password);
}

TEST(Ticket, OfAnotherShapeOrVersionIsRefused) {
  const std::string good = Ticket().text();
  Ticket newer;
  ++newer.version;
  for (const std::string& bad : {good + "0", good.substr(2), "zz" + good.substr(2), newer.text()}) {
    EXPECT_THROW(Ticket::parse(bad), Error) << bad;
  }
}

TEST(Abort, AFailureNeverBecomesSuccess) {
  EXPECT_EQ(abort_status(0), 0);
  EXPECT_EQ(abort_status(42), 42);
  EXPECT_EQ(abort_status(-1), 255);
  EXPECT_EQ(abort_status(256), 1);
  EXPECT_EQ(abort_status(-512), 1);
}

}  // namespace
}  // namespace railmpi::bootstrap
