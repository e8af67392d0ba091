// The objects behind libibverbs' handles. Each extends the structure that the caller sees.
#pragma once

#include "sim/world/world.hpp"

namespace railmpi::sim {

struct Device : ibv_device {
  int rail = 0;
};

// Counts the objects that depend on one, which must be destroyed before it.
struct Resource : NonCopyable {
  int users = 0;
};

class Use : NonCopyable {
 public:
  explicit Use(Resource& resource) : resource_(resource) { ++resource_.users; }
  ~Use() { --resource_.users; }

 private:
  Resource& resource_;
};

struct Adapter : ibv_context, Resource {
  Adapter(Process& owner, int rail);
  ~Adapter() { std::erase(world.adapters, this); }

  const Host& host() const { return world.hosts[id.host]; }
  const fabric::Port& port() const { return world.port(id); }
  // Fails the run, and returns the error number for the call.
  int misuse(std::string_view what) const;
  bool accepts(const ibv_ah_attr& vector) const;
  // Waits for the neighbour as the kernel would, and returns an error number or zero.
  int resolve(const ibv_ah_attr& vector) const;
  void raise(const ibv_async_event& event);

  Process& process;
  World& world;
  PortId id;
  Descriptor alarm;
  std::deque<ibv_async_event> events;
  // Whether it has ever had a reliable queue pair.
  bool connected = false;
  // For good: a device that returns must be opened again.
  bool removed = false;
  ibv_device description{};
};

inline Adapter& adapter_of(ibv_context* context) { return static_cast<Adapter&>(*context); }

// Whole pages, charged to the process's memlock limit.
class LockedMemory : NonCopyable {
 public:
  static bool fits(const Adapter& adapter, std::size_t size);
  LockedMemory(Adapter& adapter, std::size_t size);
  ~LockedMemory() { process_.locked_bytes -= size_; }

 private:
  Process& process_;
  std::size_t size_;
};

struct MemoryRegion;

struct Domain : ibv_pd, Resource {
  explicit Domain(Adapter& adapter) : ibv_pd{&adapter, 0}, parent(adapter) {}

  // Null unless `key` grants `access` to all of the range.
  std::byte* translate(std::uint32_t key, std::uint64_t address, std::size_t size,
                       unsigned access) const;

  Use parent;
  std::map<std::uint32_t, const MemoryRegion*> regions;
};

struct MemoryRegion : ibv_mr, Resource {
  MemoryRegion(Domain& domain, void* start, std::size_t size, unsigned granted);
  ~MemoryRegion();

  Use parent;
  LockedMemory memory;
  unsigned access;
};

struct AddressHandle : ibv_ah, Resource {
  AddressHandle(Domain& domain, const ibv_ah_attr& attributes)
      : ibv_ah{domain.context, &domain, 0}, parent(domain), vector(attributes) {}

  Use parent;
  ibv_ah_attr vector;
};

struct Channel : ibv_comp_channel, Resource {
  explicit Channel(Adapter& adapter);

  Use parent;
  Descriptor bell;
  std::deque<ibv_cq*> notified;
};

struct Completion {
  ibv_wc work{};
  // The slots of the send queue that polling this frees.
  std::uint32_t frees = 0;
};

// Each event that is not yet acknowledged counts as a user.
struct CompletionQueue : ibv_cq, Resource {
  static constexpr std::size_t kEntrySize = 64;

  CompletionQueue(Adapter& adapter, Channel& to_notify, int capacity);

  void push(const Completion& completion);
  int poll(std::span<ibv_wc> into);

  Use parent;
  LockedMemory memory;
  std::deque<Completion> entries;
  bool armed = false;
};

struct ReceiveQueue : ibv_srq, Resource {
  struct Buffer {
    std::uint64_t id = 0;
    std::vector<ibv_sge> pieces;
  };

  ReceiveQueue(Domain& domain, const ibv_srq_attr& attributes);

  int post(const ibv_recv_wr& request);
  // Takes the oldest buffer, and puts `message` into it.
  ibv_wc fill(ByteView message);

  Use parent;
  ibv_srq_attr limits;
  std::deque<Buffer> buffers;
};

}  // namespace railmpi::sim
