// A rank's devices and ports, as the one network that the engine sees.
#pragma once

#include "transport/verbs/connector.hpp"

namespace railmpi::transport::verbs {

class VerbsNetwork final : public Network {
 public:
  // Throws unless at least one of `ports` opens.
  VerbsNetwork(const Context& context, const std::vector<fabric::Port>& ports,
               std::size_t memlock_limit, bool may_cache);

  Bytes card() const override { return card_; }
  void connect(PeerName peer, ByteView peer_card, const Rail& rail) override;
  bool poll() override;
  void arm() override;

 private:
  Device& open_device(const std::string& name, EventLoop& loop);
  CardPort open_port(const fabric::Port& description, const Context& context);
  Port& port_at(const fabric::RdmaEnd& end);
  void on_fault(const Device& device, const Fault& fault);

  Registry registry_;
  std::map<std::string, Device> devices_;
  std::vector<std::unique_ptr<Port>> ports_;
  Connector connector_;
  Bytes card_;
};

}  // namespace railmpi::transport::verbs
