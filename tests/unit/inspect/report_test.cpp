#include "inspect/report.hpp"

#include <gmock/gmock.h>

namespace railmpi::inspect {
namespace {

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
}  // namespace railmpi::inspect
