// Agreeing on the contexts of a new communicator. It needs nothing but a way to talk, and as no
// context is used twice, a message left over from a freed communicator can never match in a new
// one.
//
// Each member claims its next unused context, and they compare. If the claims differ, all try for
// one at or above the highest, and compare again. Other agreements may be under way in the same
// processes, and may have got there first; each tries places of its own, so none waits for another.
#pragma once

#include <functional>
#include <optional>

#include "collective/schedule.hpp"
#include "mpi/comm.hpp"

namespace railmpi::mpi {

inline constexpr engine::ContextId kWorldContext = 0;
inline constexpr engine::ContextId kSelfContext = Comm::kContexts;
// For talks among processes that have no communicator in common.
inline constexpr engine::ContextId kStrangersContext = 2 * Comm::kContexts;

// What members compare in a round. Merging takes the maximum of each field.
struct Ballot {
  std::uint32_t highest_claim = 0;
  std::uint32_t inverse_of_lowest_claim = 0;
  // How many agreements a member has under way.
  std::uint32_t crowd = 0;
  std::uint32_t salt = 0;

  void merge(const Ballot&);
};

// One member's side.
class Agreement : Pinned {
 public:
  Agreement();
  ~Agreement();

  Ballot ballot() const;
  // Takes the merger of all members' ballots. Says whether that was the last round.
  bool tally(const Ballot& all);
  // Nothing else in this process has it. Throws if the job has run out of contexts.
  engine::ContextId context() const;

 private:
  // These count in communicators, each of Comm::kContexts.
  std::uint32_t first_claim_;
  // Zero if the last try failed.
  std::uint32_t claim_;
  std::optional<Ballot> first_round_;
  int retries_ = 0;
};

// Plans that each word becomes its maximum over the team, and over both groups if it has two.
void plan_maximum(collective::Schedule&, MutableBytes words);

// `merge` makes a ballot the merger of every member's.
engine::ContextId agree_on_context(const std::function<void(Ballot&)>& merge);
// Collective over the communicator.
engine::ContextId agree_on_context(Comm&);
// Collective over two intracommunicators. `swap` runs at their leaders, which talk to each other.
engine::ContextId agree_on_context(
    Comm& local, int leader, const std::function<void(const Ballot& ours, Ballot& theirs)>& swap);

// Messages between processes that share no communicator of their own yet.
class SideChannel {
 public:
  // `name` is a number for the process that every user of the context agrees on.
  struct Party {
    engine::PeerId peer;
    int name;
  };

  SideChannel(engine::ContextId context, int own_name, int tag)
      : outgoing_{context, own_name, tag} {}

  void send(Party to, ByteView bytes) const;
  void receive(Party from, MutableBytes room) const;
  void exchange(Party with, ByteView bytes, MutableBytes room) const;

 private:
  engine::Envelope incoming(Party from) const {
    return {outgoing_.context, from.name, outgoing_.tag};
  }

  engine::Envelope outgoing_;
};

// Collective over the group alone.
engine::ContextId agree_on_context(const Group&, engine::ContextId side_context, int tag,
                                   const std::function<int(engine::PeerId)>& name_of);

}  // namespace railmpi::mpi
