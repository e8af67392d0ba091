// An open adapter: what its ports share.
#pragma once

#include <optional>
#include <string>

#include "transport/verbs/device/registry.hpp"

namespace railmpi::transport::verbs {

// An asynchronous event after which something can no longer be used.
struct Fault {
  // Null for the whole device, or for a queue that its connections share.
  const ibv_qp* qp = nullptr;
  std::string description;
};

class Device : NonCopyable {
 public:
  class Owner {
   public:
    virtual void on_fault(const Device& device, const Fault& fault) = 0;
    // The port's state or one of its addresses has changed.
    virtual void on_port_event(const Device& device, int port) = 0;

   protected:
    ~Owner() = default;
  };

  Device(const std::string& name, EventLoop& loop, const Tunables& tunables, Registry& registry,
         Owner& owner);
  ~Device();

  const std::string& name() const { return name_; }
  ibv_context& context() const { return *context_; }
  ibv_pd& domain() const { return *domain_; }
  const ibv_device_attr& limits() const { return limits_; }
  EventLoop& loop() const { return loop_; }
  const Tunables& tunables() const { return tunables_; }
  Registry& registry() const { return registry_; }

  // Registers the engine's frames at the first call, and returns their key.
  std::uint32_t register_arena(MutableBytes arena);
  // SoftRoCE raises no event when it is deleted, and the deletion waits for us to close it.
  void check_presence();

 private:
  void read_events();
  void on_removed();

  std::string name_;
  EventLoop& loop_;
  const Tunables& tunables_;
  Registry& registry_;
  Owner& owner_;
  OwnedContext context_;
  OwnedPd domain_;
  ibv_device_attr limits_{};
  // In sysfs, if that is mounted.
  std::string path_;
  OwnedMr arena_;
  std::optional<Watch> events_;
};

}  // namespace railmpi::transport::verbs
