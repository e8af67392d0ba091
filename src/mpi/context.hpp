// Agreeing on the contexts of a new communicator: the members take the highest of their next unused
// ones. That needs nothing but a way to talk, and as no context is used twice, a message left over
// from a freed communicator can never match in a new one.
#pragma once

#include "mpi/comm.hpp"

namespace railmpi::mpi {

// Marks the contexts as used. `agreed` is at least runtime->next_context.
engine::ContextId claim_contexts(engine::ContextId agreed);

// The highest next context in a team: in the other group, if it has two.
engine::ContextId highest_context(collective::Team&, engine::ContextId own);

// Collective over the communicator.
engine::ContextId agree_on_context(Comm&);

// Messages between processes that share no communicator of their own yet.
class SideChannel {
 public:
  SideChannel(engine::ContextId context, int tag) : context_(context), tag_(tag) {}

  void send(engine::PeerId to, ByteView bytes) const;
  void receive(engine::PeerId from, MutableBytes room) const;
  void exchange(engine::PeerId with, ByteView bytes, MutableBytes room) const;

 private:
  engine::Envelope envelope(engine::PeerId sender) const {
    return {context_, static_cast<int>(sender), tag_};
  }

  engine::ContextId context_;
  int tag_;
};

// Collective over the group alone.
engine::ContextId agree_on_context(const Group&, const SideChannel&);

template <Plain T>
MutableBytes room_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace railmpi::mpi
