// Queue pairs: their states and send queues here, their protocols in the two subclasses.
#pragma once

#include "sim/world/adapter.hpp"

namespace railmpi::sim {

// Polymorphic, so it cannot begin with the structure that the caller sees.
class QueuePair : public Resource {
 public:
  static constexpr std::size_t kRequestSize = 256;

  static QueuePair& of(ibv_qp* handle) { return *static_cast<QueuePair*>(handle->qp_context); }

  QueuePair(Domain& domain, const ibv_qp_init_attr& wish);
  virtual ~QueuePair();

  ibv_qp& handle() { return handle_; }
  Adapter& adapter() const { return adapter_; }
  // Of a reliable one that has been joined.
  const ibv_ah_attr& destination() const { return receiving_.ah_attr; }
  int modify(const ibv_qp_attr& attributes, int mask);
  int post(const ibv_send_wr& request);
  // With its device, which hands back no request.
  void die();
  void free_slots(std::uint32_t count) { occupied_ -= count; }

 protected:
  struct Request {
    std::uint64_t id = 0;
    ibv_wr_opcode opcode = IBV_WR_SEND;
    bool signalled = false;
    ibv_sge piece{};
    std::optional<Bytes> inline_data;
    decltype(ibv_send_wr::wr) target{};
    // Of a send from memory, as it was when posted.
    std::uint64_t first_word = 0;
  };

  // The attributes that the move to `state` takes, no more and no fewer.
  virtual int mask_for(ibv_qp_state state) const = 0;
  virtual bool accepts(const ibv_qp_attr& attributes) const = 0;
  virtual void on_posted(const Request& request) = 0;

  bool receiving() const { return handle_.state == IBV_QPS_RTR || handle_.state == IBV_QPS_RTS; }
  Domain& domain() const { return static_cast<Domain&>(*handle_.pd); }
  ReceiveQueue& receives() const { return static_cast<ReceiveQueue&>(*handle_.srq); }
  // Runs `step` unless the queue pair has been destroyed or has failed by then.
  void after(Duration delay, std::function<void()> step);
  // What a send carries. Unless it is inline, the memory is read only now.
  ByteView payload(const Request& request) const;
  // The queue pair that takes a packet, if it is ready for it and in our partition.
  static QueuePair* addressee(World& world, PortId from, std::uint16_t pkey,
                              const ibv_ah_attr& vector, std::uint32_t number);
  std::uint16_t pkey() const { return adapter_.port().pkeys[attributes_.pkey_index]; }
  void record_packet(const ibv_ah_attr& vector);
  void receive(ByteView message, unsigned flags = 0);
  void complete_oldest(ibv_wc_status status);
  void enter_error_state();
  void flush();

  Adapter& adapter_;
  World& world_;
  ibv_qp handle_{};
  // As the moves to INIT, RTR and RTS gave them.
  ibv_qp_attr attributes_{};
  ibv_qp_attr receiving_{};
  ibv_qp_attr sending_{};
  // Posted, and not yet complete.
  std::deque<Request> requests_;

 private:
  Bytes gather(const ibv_send_wr& request) const;
  void land_late_read();

  Use domain_use_;
  Use completions_use_;
  Use receives_use_;
  LockedMemory memory_;
  ibv_qp_cap capacity_;
  // A slot is free only once a completion for it, or for a later one, has been polled.
  std::uint32_t occupied_ = 0;
  std::uint32_t unreported_ = 0;
  // In the error state, but yet to hand back its requests.
  bool lingering_ = false;
};

std::unique_ptr<QueuePair> make_reliable_qp(Domain& domain, const ibv_qp_init_attr& wish);
std::unique_ptr<QueuePair> make_datagram_qp(Domain& domain, const ibv_qp_init_attr& wish);

}  // namespace railmpi::sim
