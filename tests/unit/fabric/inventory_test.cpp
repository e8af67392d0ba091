#include "fabric/inventory/inventory.hpp"

#include <gmock/gmock.h>
#include <net/if.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "fabric/inventory/system_files.hpp"
#include "fabric/plan/reach.hpp"
#include "unit/fabric/hosts.hpp"

namespace railmpi::fabric {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(Address, ReadsAndWritesBothFamilies) {
  EXPECT_EQ(address("10.0.0.1"), address("::ffff:10.0.0.1"));
  EXPECT_EQ(address("::ffff:a00:1").to_string(), "10.0.0.1");
  EXPECT_EQ(address("10.0.0.1").to_gid_string(), "::ffff:10.0.0.1");
  EXPECT_EQ(address("FE80:0:0:0:2:c9:215:1").to_string(), "fe80::2:c9:215:1");
  for (const char* bad : {"", "10.0.0", "10.0.0.256", "fe80::1%eth0", "host"})
    EXPECT_FALSE(Address::parse(bad)) << bad;
  EXPECT_FALSE(Address::parse(std::string_view("10.0.0.1\0x", 10)));
}

TEST(Address, KnowsItsScope) {
  EXPECT_TRUE(address("127.4.5.6").is_loopback() && address("::1").is_loopback());
  EXPECT_FALSE(address("0.0.0.1").is_loopback() || address("7f00::1").is_loopback());
  EXPECT_TRUE(address("169.254.3.1").is_link_local() && address("febf::1").is_link_local());
  EXPECT_FALSE(address("169.253.3.1").is_link_local() || address("fec0::1").is_link_local());
}

TEST(Cidr, HoldsItsSubnetWithinItsFamily) {
  EXPECT_TRUE(cidr("10.0.0.130/25").contains(address("10.0.0.255")));
  EXPECT_FALSE(cidr("10.0.0.130/25").contains(address("10.0.0.127")));
  EXPECT_TRUE(cidr("0.0.0.0/0").contains(address("10.0.0.1")));
  EXPECT_FALSE(cidr("::/0").contains(address("10.0.0.1")));
  EXPECT_FALSE(cidr("fd00::1/128").contains(address("fd00::")));
  EXPECT_EQ(cidr("fd00:1:2:3f::9/60").subnet().to_string(), "fd00:1:2:30::/60");
  for (const char* bad : {"10.0.0.1", "10.0.0.1/", "10.0.0.1/33", "::/129", "::/-1", "::/1x"}) {
    EXPECT_FALSE(Cidr::parse(bad)) << bad;
  }
}

std::string sample_json() {
  Host host("n\"[1");
  host.roce("r", {"10.1.0.1/24"}, 2.5)
      .route("::/0", "r")
      .infiniband("x", "fe80::1", {0x7fff, 0, 0x8012});
  host.blocked_by(Obstacle::kNoProvider).interfaces[0].vlan = 10;
  host.memlock_soft = 65536;
  host.network_stack = "stack";
  return std::string(bytes_text(encode(host)));
}

std::string replaced(std::string text, std::string_view part, std::string_view by) {
  return text.replace(text.find(part), part.size(), by);
}

std::string refusal_of(std::string_view json) {
  try {
    decode_inventory(text_bytes(json));
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(InventoryJson, ComesBackAsItWent) {
  const Inventory host = decode_inventory(text_bytes(sample_json()));
  EXPECT_EQ(bytes_text(encode(host)), sample_json());
  EXPECT_EQ(host.host, "n\"[1");
  EXPECT_EQ(host.network_stack, "stack");
  EXPECT_EQ(host.memlock_soft, 65536U);
  EXPECT_FALSE(host.memlock_hard);
  EXPECT_EQ(host.interfaces.at(0).vlan, 10);
  EXPECT_EQ(host.ports.at(1).obstacle, Obstacle::kNoProvider);
  EXPECT_THAT(sample_json(), HasSubstr(R"("pkeys":["0x7fff","0x0000","0x8012"])"));
}

TEST(InventoryJson, IgnoresWhatALaterVersionMayAdd) {
  EXPECT_EQ(refusal_of(replaced(sample_json(), R"("format")", R"("new":[{"a":1}],"format")")),
            "accepted");
  EXPECT_EQ(refusal_of(replaced(sample_json(), "no-provider", "new-obstacle")), "accepted");
}

TEST(InventoryJson, SurvivesANameThatIsNotUtf8) {
  EXPECT_EQ(decode_inventory(encode(Host("a\xff"))).host, "a\uFFFD");
}

TEST(InventoryJson, NamesThePlaceOfAFault) {
  const auto after = [](std::string_view part, std::string_view by) {
    return refusal_of(replaced(sample_json(), part, by));
  };
  EXPECT_THAT(after(R"("format":1)", R"("format":2)"), HasSubstr("format 2"));
  EXPECT_THAT(after(R"("host")", R"("guest")"), HasSubstr("host is missing"));
  EXPECT_THAT(after("fe80::1", "fe80:1"), HasSubstr("ports[1].gids[0].gid must be"));
  EXPECT_THAT(after("0x8012", "0x18012"), HasSubstr("ports[1].pkeys[2] must be"));
  EXPECT_THAT(after("10.1.0.1/24", "10.1.0.1"), HasSubstr("interfaces[0].addresses[0] must be"));
  EXPECT_THAT(after("ethernet", "token-ring"), HasSubstr("must be one of infiniband, ethernet"));
  EXPECT_THAT(after(R"("lid":0)", R"("lid":65536)"), HasSubstr("from 0 to 65535"));
  EXPECT_THAT(after(R"("port":1)", R"("port":-1)"), HasSubstr("ports[0].port must be"));
  EXPECT_THAT(after("2.5", "1e999"), HasSubstr("too large"));
  EXPECT_THAT(refusal_of("[]"), HasSubstr("the document must be an object"));
}

TEST(InventoryJson, RefusesWhatIsCutShortTooLargeOrTooDeep) {
  const std::string json = sample_json();
  for (std::size_t size = 0; size < json.size(); ++size) {
    ASSERT_THAT(refusal_of(json.substr(0, size)), HasSubstr("not JSON at line"));
  }
  EXPECT_THAT(refusal_of(json + std::string(kMaxInventorySize, ' ')), HasSubstr("the limit is"));
  EXPECT_THAT(refusal_of(std::string(1'000'000, '[')), HasSubstr("nested more than 16 deep"));
  EXPECT_EQ(refusal_of(replaced(json, "[1", std::string(100, '['))), "accepted");
}

TEST(PackedInventory, ComesBackAsItWent) {
  Inventory host = decode_inventory(text_bytes(sample_json()));
  host.choices = {parse_devices("mlx5_0:1,mlx5_1"),   parse_subnets("10.0.0.0/8"), 3, 0x12, 4, 106,
                  parse_interfaces("^lo,10.1.0.0/16")};
  EXPECT_EQ(to_json(unpack_inventory(pack(host))), to_json(host));
}

TEST(PackedInventory, RefusesWhatIsCutShortOrTooLong) {
  Bytes packed = pack(decode_inventory(text_bytes(sample_json())));
  for (std::size_t size = 0; size < packed.size(); ++size) {
    ASSERT_THROW(unpack_inventory(ByteView(packed).first(size)), Error) << size;
  }
  packed.emplace_back();
  EXPECT_THROW(unpack_inventory(packed), Error);
}

TEST(TakeInventory, SeesThisMachineAndPrintsNothing) {
  testing::internal::CaptureStderr();
  const Inventory host = decode_inventory(encode(take_inventory("here")));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_TRUE(has_address(host, address("127.0.0.1")));
  for (const Interface& interface : host.interfaces)
    EXPECT_NE(if_nametoindex(interface.name.c_str()), 0U);
  EXPECT_TRUE(share_network_stack(host, take_inventory("another name")));
}

// A made-up /sys, /proc and /dev.
class SystemFiles : public testing::Test {
 protected:
  SystemFiles() {
    std::string name = testing::TempDir() + "fabric-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail_errno("cannot make {}", name);
    root_ = name;
  }
  ~SystemFiles() override { fs::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }
  Obstacle obstacle() const { return inaccessible_ports("mlx5_0", root_).at(0).obstacle; }

  fs::path root_;
};

TEST_F(SystemFiles, DescribeADeviceThatVerbsCannotOpen) {
  EXPECT_THAT(kernel_devices(root_), testing::IsEmpty());
  const std::string folder = "sys/class/infiniband/mlx5_0/ports/";
  write(folder + "1/state", "1: DOWN");
  write(folder + "1/link_layer", "Ethernet");
  write(folder + "2/state", "4: ACTIVE");
  write(folder + "2/link_layer", "InfiniBand");
  write(folder + "2/rate", "2.5 Gb/sec (1X SDR)");
  write(folder + "2/lid", "0x1b");
  EXPECT_THAT(kernel_devices(root_), testing::ElementsAre("mlx5_0"));
  const std::vector<Port> ports = inaccessible_ports("mlx5_0", root_);
  ASSERT_EQ(ports.size(), 2U);
  EXPECT_TRUE(ports[0].link == LinkLayer::kEthernet && ports[0].state == PortState::kDown);
  EXPECT_TRUE(ports[1].link == LinkLayer::kInfiniband && ports[1].state == PortState::kActive);
  EXPECT_EQ(std::tuple(ports[1].number, ports[1].gbps, ports[1].lid, ports[1].accessible),
            std::tuple(2, 2.5, 27, false));
}

TEST_F(SystemFiles, TellWhyItCannot) {
  write("sys/class/infiniband/mlx5_0/node_type", "1: CA");
  write("sys/class/infiniband_verbs/uverbs0/ibdev", "mlx5_1");
  EXPECT_EQ(obstacle(), Obstacle::kNoKernelModule);
  write("sys/class/infiniband_verbs/uverbs1/ibdev", "mlx5_0");
  EXPECT_EQ(obstacle(), Obstacle::kNoDeviceNode);
  write("dev/infiniband/uverbs1", "");
  EXPECT_EQ(obstacle(), Obstacle::kNoProvider);
  write("sys/class/infiniband/mlx5_0/node_type", "4: RNIC");
  EXPECT_EQ(obstacle(), Obstacle::kNotIbOrRoce);
}

TEST_F(SystemFiles, AddWhatVerbsDoesNotTell) {
  const std::string folder = "sys/class/infiniband/new_0/";
  write(folder + "fw_ver", "1.2.3");
  write(folder + "ports/1/rate", "800 Gb/sec (4X XDR)");
  write(folder + "device/numa_node", "1");
  write(folder + "device/local_cpus", "ff,00000000");
  fs::create_symlink("../../bus/pci/drivers/unheard_of", root_ / folder / "device/driver");
  fs::create_symlink("../0000:03:00.0", root_ / folder / "device/physfn");
  write("sys/kernel/config/rdma_cm/new_0/ports/1/default_roce_tos", "106");
  write("proc/self/status", "Cpus_allowed:\t03,00000000\nCpus_allowed_list:\t32-33");
  Port port = Host("a").roce("new_0", {}, 0).ports.at(0);
  add_details(port, root_);
  EXPECT_EQ(port.driver + " " + port.firmware, "unheard_of 1.2.3");
  EXPECT_TRUE(port.tos == 106 && port.numa_node == 1 && port.gbps == 800);
  EXPECT_TRUE(port.virtual_function && port.near);
  write("proc/self/status", "Cpus_allowed:\t03,00000001");
  add_details(port, root_);
  EXPECT_FALSE(port.near);
}

TEST_F(SystemFiles, NameTheNetworkStackByBootAndNamespace) {
  write("proc/sys/kernel/random/boot_id", "boot");
  EXPECT_EQ(network_stack_id(root_), "");
  fs::create_directories(root_ / "proc/thread-self/ns");
  fs::create_symlink("net:[4026531840]", root_ / "proc/thread-self/ns/net");
  EXPECT_EQ(network_stack_id(root_), "boot net:[4026531840]");
}

TEST_F(SystemFiles, TheLockCapabilityCountsOnlyInTheFirstUserNamespace) {
  write("proc/self/uid_map", "         0          0 4294967295");
  write("proc/self/status", "CapPrm:\t000001ffffffffff\nCapEff:\t00000000a80425fb");
  EXPECT_FALSE(may_lock_without_limit(root_));
  write("proc/self/status", "Name:\tx\nCapEff:\t0000000000004000");
  EXPECT_TRUE(may_lock_without_limit(root_));
  write("proc/self/uid_map", "         0       1000          1");
  EXPECT_FALSE(may_lock_without_limit(root_));
}

}  // namespace
}  // namespace railmpi::fabric
