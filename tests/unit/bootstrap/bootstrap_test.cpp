#include <gmock/gmock.h>
#include <unistd.h>

#include "bootstrap/abort.hpp"
#include "bootstrap/agent/protocol.hpp"
#include "bootstrap/report.hpp"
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

TEST(Report, AddsUpRanksAcrossHosts) {
  Report first;
  first.add_rank(0, std::vector<Traffic>{{"shm", "", "", 0, 1024, 1},
                                         {"rdma", "mlx5_0:1", "RoCE v2", 1, 100, 2}});
  first.add_rank(
      0, std::vector<Traffic>{{"shm", "", "", 0, 512, 30}, {"tcp", "eth0", "IPv4", 1, 0, 0}});
  Report all;
  all.add_packed(first.pack());
  const std::vector<std::string> hosts{"a", "b\x1b"};
  EXPECT_EQ(all.table(hosts, 3),
            "railmpi: 3 ranks on 2 hosts sent 1.5 KiB over shm, 100 B over rdma\n"
            "  transport  device    path     from  to       bytes  messages\n"
            "  shm        -         -        a     a      1.5 KiB        31\n"
            "  rdma       mlx5_0:1  RoCE v2  a     b\\x1b    100 B         2\n"
            "  Not counted: 1 rank that did not reach MPI_Finalize.\n");
}

TEST(Report, ListsAnyOtherTransportOnceItIsUsed) {
  const std::vector<std::string> hosts{"a"};
  Report rank;
  rank.add_rank(0,
                std::vector<Traffic>{
                    {"pigeon", "loft", "", 0, 7, 1}, {"tcp", "lo", "", 0, 9, 1}, {"ucx", "", ""}});
  Report all;
  all.add_packed(rank.pack());
  EXPECT_THAT(all.table(hosts, 1), testing::HasSubstr("sent 9 B over tcp, 7 B over pigeon\n"));
  std::string json = all.json(hosts, 1);
  std::erase_if(json, [](char c) { return c == ' ' || c == '\n'; });
  EXPECT_THAT(json, testing::HasSubstr(R"("bytes":{"shm":0,"rdma":0,"tcp":9,"pigeon":7})"));
}

TEST(Report, StaysShortForManyHosts) {
  const std::vector<std::string> hosts(100, "host");
  Report report;
  for (int from = 0; from < 100; ++from) {
    std::vector<Traffic> traffic;
    for (int to = 0; to < 50; ++to) traffic.push_back({"tcp", "eth0", "IPv6", to, 1, 1});
    report.add_rank(from, traffic);
  }
  EXPECT_EQ(report.table(hosts, 100),
            "railmpi: 100 ranks on 100 hosts sent 4.9 KiB over tcp\n"
            "  transport  device  path  from       to          bytes  messages\n"
            "  tcp        eth0    IPv6  100 hosts  50 hosts  4.9 KiB      5000\n"
            "  --report-file has all 5000 rows.\n");
}

TEST(Report, NamesStayTextInJson) {
  const std::vector<std::string> hosts{"a\"\n\xff"};
  EXPECT_NE(Report().json(hosts, 1).find(R"("a\"\n\ufffd")"), std::string::npos);
}

}  // namespace
}  // namespace railmpi::bootstrap
