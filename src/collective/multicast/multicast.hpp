// A team's blocking broadcasts between hosts, by multicast. docs/multicast.md has the protocol.
//
// The data are right whatever becomes of the datagrams, because each burst is followed by a notice
// down the repair tree, and a host fetches from its parent what it lacks.
#pragma once

#include <memory>

#include "bootstrap/bootstrap.hpp"
#include "collective/multicast/burst.hpp"
#include "collective/multicast/repair_tree.hpp"
#include "collective/select/selection.hpp"
#include "engine/progress/task.hpp"
#include "transport/rails.hpp"

namespace railmpi::collective {

class Multicast final : private engine::Task {
 public:
  // Null unless the team is one group of one job's ranks, on several hosts.
  static std::unique_ptr<Multicast> of(const Team& team);
  Multicast(const Team& team, int hosts) : Task(Presence::kInCalls), team_(team), hosts_(hosts) {}

  // The same at every rank, for as long as the team lives.
  bool suits(MulticastUse use, std::size_t size) const;

  // The rest is for the first rank of each host, which all make the same calls.

  // For each collective that it suits: says whether that one is to use it.
  bool count_use();
  // The root sends `size` bytes of `room`, and the others expect so many. Returns the size of the
  // root's data, which are stored if they fit.
  std::size_t broadcast(MutableBytes room, int root, std::size_t size);

 private:
  enum class Stage : std::uint8_t { kNew, kJoined, kGivenUp };

  // What the broadcast under way carries.
  struct Message {
    MutableBytes data;
    std::uint32_t root = 0;
    // Stands in for data of the wrong size, so that the hosts below still get theirs.
    Bytes spare{};
    std::size_t offset = 0;
  };

  // membership.cpp
  void join();
  void review();
  void give_up();

  // broadcast.cpp
  bool advance() override { return group_ && group_->poll(); }
  std::size_t burst_size() const { return fragment_size_ * fragments_per_burst_; }
  Burst burst_of(const Message& message) const;
  void send_burst(const RepairTree& tree, const Message& message);
  void receive_burst(const RepairTree& tree, Message& message);
  void collect(Burst& burst);
  void await_stragglers(Burst& burst);
  void fetch_missing(const RepairTree& tree, Burst& burst);
  static void serve_children(const RepairTree& tree, const Burst& burst, std::uint64_t size);

  static constexpr Duration kLeastPatience = std::chrono::microseconds(50);

  const Team& team_;
  int hosts_;
  Stage stage_ = Stage::kNew;
  int uses_ = 0;

  std::unique_ptr<transport::Group> group_;
  inspect::Traffic* sent_ = nullptr;
  std::uint64_t group_name_ = 0;
  std::optional<Cipher> cipher_;
  Bytes sealed_;
  // Until a join has settled them, they only divide the repairs.
  std::size_t fragment_size_ = 4 * kKiB;
  std::size_t fragments_per_burst_ = Burst::kMostFragments;
  // It is part of the nonces, so it must never wrap.
  std::uint64_t next_burst_ = 0;

  // How long a datagram may lag behind its notice. It grows when one comes after its repair.
  Duration patience_ = kLeastPatience;
  bool has_just_fetched_ = false;

  // Since the last review.
  std::uint64_t reviewed_at_ = 0;
  std::uint64_t expected_ = 0;
  std::uint64_t lost_ = 0;
  Instant last_heard_well_;
};

}  // namespace railmpi::collective
