#include "engine/protocol/incoming.hpp"

#include "engine/protocol/protocol.hpp"

namespace railmpi::engine {

wire::TransferId Incoming::begin(RequestState& receive, Peer& peer, const wire::Rts& rts) {
  const std::size_t wanted = receive.received_size();
  RAILMPI_ASSERT(wanted != 0);
  if (wanted < rts.size)
    peer.send_control(wire::Fin{.sender = rts.sender, .size = rts.size - wanted});
  receive.stage = RequestState::Stage::kMoving;
  return transfers_.add({&receive, &peer, wanted, rts.sender});
}

wire::Cts Incoming::cts_for(wire::TransferId id, std::size_t offset, std::size_t size) {
  return {.sender = transfers_[id].remote, .receiver = id, .offset = offset, .size = size};
}

void Incoming::send_fin(wire::TransferId id, std::size_t size, std::uint64_t epoch) {
  transfers_[id].peer->send_control(
      wire::Fin{.sender = transfers_[id].remote, .size = size, .epoch = epoch});
  settle(id, size);
}

void Incoming::settle(wire::TransferId id, std::size_t size) {
  Transfer& transfer = transfers_[id];
  RAILMPI_ASSERT(size <= transfer.remaining);
  transfer.remaining -= size;
  if (transfer.remaining != 0) return;
  if (transfer.request->sink != nullptr) transfer.request->sink->finish();
  if (transfer.observer != nullptr) transfer.observer->on_received(transfer);
  transfer.request->finish();
  transfers_.remove(id);
}

void Incoming::fail_all_from(const Peer& peer) {
  transfers_.for_each([&](wire::TransferId id) {
    if (transfers_[id].peer != &peer) return;
    RequestState& receive = *transfers_[id].request;
    transfers_.remove(id);
    receive.peer = peer.id;
    receive.abandon(Outcome::kPeerFailed);
  });
}

}  // namespace railmpi::engine
