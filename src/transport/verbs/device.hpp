// An open adapter: what its ports share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "transport/verbs/registry.hpp"

namespace railmpi::transport::verbs {

// An asynchronous event after which something can no longer be used.
struct Fault {
  // The queue pair, completion queue or receive queue; null for the whole device.
  const void* object = nullptr;
  std::string description;
};

class Device : Pinned {
 public:
  using FaultHandler = std::function<void(const Device&, const Fault&)>;

  Device(const std::string& name, EventLoop& loop, Registry& registry, FaultHandler on_fault);
  ~Device();

  const std::string& name() const { return name_; }
  ibv_context& context() const { return *context_; }
  ibv_pd& domain() const { return *domain_; }
  const ibv_device_attr& limits() const { return limits_; }
  EventLoop& loop() const { return loop_; }
  Registry& registry() const { return registry_; }

  // Registers the engine's frames at the first call, and returns their key.
  std::uint32_t register_arena(MutableBytes arena);

 private:
  void read_events();

  std::string name_;
  EventLoop& loop_;
  Registry& registry_;
  FaultHandler on_fault_;
  OwnedContext context_;
  OwnedPd domain_;
  ibv_device_attr limits_{};
  OwnedMr arena_;
  std::optional<Watch> events_;
};

}  // namespace railmpi::transport::verbs
