// What mpiexec, its agents and the ranks send each other is understood or refused with an Error.
// The input's first byte chooses the message.
#include "bootstrap/table.hpp"
#include "config/transport_names.hpp"
#include "fuzz/target.hpp"
#include "inspect/report.hpp"
#include "launcher/job/agent_tree.hpp"
#include "transport/rank_address.hpp"
#include "transport/verbs/connect/endpoint_address.hpp"

namespace railmpi::fuzz {
namespace {

const std::array<std::string, 2> kHostNames{"a", "b"};

struct Codec {
  Bytes (*sound)();
  void (*read)(ByteView);
};

template <typename Message>
void read_and_write_again(ByteView packed) {
  const Bytes again = Message::unpack(packed).pack();
  require(Message::unpack(again).pack() == again);
}

Bytes sound_roster() { return bootstrap::Roster::pack(std::array{0, 1, 1}, kHostNames); }

const std::array kCodecs{
    Codec{[] {
            launcher::Launch launch;
            launch.roster = sound_roster();
            launch.apps.push_back({3, {"program"}, {"A=b"}, "/"});
            return launch.pack();
          },
          read_and_write_again<launcher::Launch>},
    Codec{[] {
            return launcher::Branch{
                {{1, {"a", "me"}}, {2, {"b", ""}, launcher::Door{}}}, {{}, {"ssh"}}, 2}
                .pack();
          },
          read_and_write_again<launcher::Branch>},
    Codec{[] {
            return bootstrap::Question{bootstrap::Topic::kConnect, "port", Bytes(3)}.pack();
          },
          read_and_write_again<bootstrap::Question>},
    Codec{[] {
            return bootstrap::Brood{"/", {{1, {"program"}, "/", "", "a"}}}.pack();
          },
          read_and_write_again<bootstrap::Brood>},
    Codec{[] {
            inspect::RankStatus status;
            status.blocked.push_back({"MPI_Recv", 1, {}, {{}}});
            status.relies_on.emplace_back();
            return status.pack();
          },
          read_and_write_again<inspect::RankStatus>},
    Codec{sound_roster,
          [](ByteView packed) {
            const bootstrap::Roster roster(packed);
            roster.host_names();
            roster.ranks_on(roster.host_of(roster.leader_of(0)));
          }},
    Codec{[] {
            inspect::Report report;
            report.add_rank(0, std::array{inspect::Traffic{"tcp", "eth0", "IPv4", 1, 8, 1}});
            return report.pack();
          },
          [](ByteView packed) {
            inspect::Report report;
            report.add_packed(packed);
            report.table(kHostNames, 2);
          }},
    Codec{[] {
            transport::RankAddress rank;
            rank.entries.emplace_back().transport = transport_number("rdma");
            rank.entries.back().address = transport::verbs::write_endpoint_address(
                {{"mlx5_0", 1, false, 3, {{0, 77}}, 5, ""}});
            return rank.encode();
          },
          [](ByteView packed) {
            fabric::RdmaEnd end;
            end.device = "mlx5_0";
            end.port = 1;
            transport::verbs::find_contact(
                transport::RankAddress::decode(packed, 0).of("rdma").address, end);
          }},
};

void read_launch_message(ByteView input) {
  if (input.empty()) return;
  try {
    kCodecs[static_cast<std::size_t>(input[0]) % kCodecs.size()].read(input.subspan(1));
  } catch (const Error& error) {
    require(*error.what() != '\0');
  }
}

std::vector<Bytes> launch_messages() {
  std::vector<Bytes> seeds;
  for (const Codec& codec : kCodecs) {
    codec.read(codec.sound());
    seeds.push_back(
        ByteWriter().put(static_cast<std::uint8_t>(seeds.size())).put_raw(codec.sound()).take());
  }
  return seeds;
}

}  // namespace

const Target kLaunchMessages{"launch-messages", read_launch_message, launch_messages};

}  // namespace railmpi::fuzz
