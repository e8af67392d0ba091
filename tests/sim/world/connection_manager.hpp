// The objects behind librdmacm's handles, and the packets that the hosts' kernels exchange for
// them. A lost packet is not repeated: a real kernel waits longer for that than RailMPI does.
#pragma once

#include <infiniband/ib.h>
#include <rdma/rdma_cma.h>

#include "sim/world/adapter.hpp"

namespace railmpi::sim {

struct CmEvent : rdma_cm_event {
  Bytes data;
};

struct CmChannel : rdma_event_channel, Resource {
  explicit CmChannel(Process& owner) : rdma_event_channel{}, process(owner), bell(owner) {
    fd = bell.number();
  }

  Process& process;
  Descriptor bell;
  std::deque<std::unique_ptr<CmEvent>> events;
};

// Each event that is not yet acknowledged counts as a user.
struct CmId : rdma_cm_id, Resource {
  enum class State {
    kIdle,
    kBound,
    kListening,
    kResolving,
    kHasAddress,
    kHasPath,
    kRequesting,
    kResponded,
    kRequested,
    kAccepting,
    kConnected,
    kOver
  };

  CmId(CmChannel& on, void* user_context);
  ~CmId();

  CmChannel& own_channel() const { return static_cast<CmChannel&>(*channel); }
  PortId port() const { return {own_channel().process.host(), rail}; }
  // Moves on, or fails the run and returns false.
  bool step(State from, State to);
  void attach_to(int to_rail);
  void raise(rdma_cm_event_type type, int status = 0, Bytes data = {}, CmId* listener = nullptr);

  void resolve_address(Duration patience);
  void query_path(Duration patience);
  void request(std::uint32_t qp_number, Bytes data);
  void accept(Bytes data);
  void establish();
  void join(const Address& group);
  void reject(Bytes data);

  World& world;
  Use parent;
  const std::uint32_t number;
  State state = State::kIdle;
  int family = AF_UNSPEC;
  std::uint16_t own_port = 0;
  std::uint16_t peer_port = 0;
  int rail = 0;
  // Where its packets go, and in which partition.
  ibv_ah_attr vector{};
  std::uint16_t pkey = 0xffff;
  ibv_sa_path_rec path{};
  // Zero until the other end's identifier is known.
  std::uint32_t peer = 0;
  std::uint32_t peer_qp = 0;
  bool asks = false;
  ibv_device device{};
  ibv_context device_context{};
};

}  // namespace railmpi::sim
