#include "transport/verbs/device/device.hpp"

#include <unistd.h>

#include "fabric/path_records/record.hpp"

namespace railmpi::transport::verbs {
namespace {

OwnedContext open_by_name(const std::string& name) {
  int count = 0;
  const Owned<ibv_device*, ibv_free_device_list> list(
      created(ibv_get_device_list(&count), "list the RDMA devices"));
  for (ibv_device* device : std::span(list.get(), count)) {
    if (name == ibv_get_device_name(device)) {
      return OwnedContext(created(ibv_open_device(device), "open the device"));
    }
  }
  fail("libibverbs does not list the device");
}

std::optional<Fault> fault_in(const ibv_async_event& event) {
  const auto fault_of = [&](const ibv_qp* qp) {
    return Fault{qp, fmt::format("the adapter reports: {}", ibv_event_type_str(event.event_type))};
  };
  switch (event.event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: return fault_of(event.element.qp);
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_DEVICE_FATAL: return fault_of(nullptr);
    default: return std::nullopt;
  }
}

}  // namespace

Device::Device(const std::string& name, EventLoop& loop, const Tunables& tunables,
               Registry& registry, Owner& owner)
    : name_(name),
      loop_(loop),
      tunables_(tunables),
      registry_(registry),
      owner_(owner),
      context_(open_by_name(name)),
      domain_(created(ibv_alloc_pd(context_.get()), "allocate a protection domain")) {
  check(ibv_query_device(context_.get(), &limits_), "query the device");
  if (limits_.max_srq == 0) fail("the device has no shared receive queues");
  if (access(context_->device->dev_path, F_OK) == 0) path_ = context_->device->dev_path;
  set_nonblocking(context_->async_fd);
  events_.emplace(loop, context_->async_fd, Readiness::kReadable, Urgency::kControl,
                  [this] { read_events(); });
}

Device::~Device() { registry_.forget(*domain_); }

std::uint32_t Device::register_arena(MutableBytes arena) {
  // The adapter only reads it, but see Registry::find_or_register on pinning untouched pages.
  if (!arena_) arena_ = registry_.pin(*domain_, arena, IBV_ACCESS_LOCAL_WRITE);
  return arena_->lkey;
}

void Device::read_events() {
  ibv_async_event event{};
  while (ibv_get_async_event(context_.get(), &event) == 0) {
    const std::optional<Fault> fault = fault_in(event);
    ibv_ack_async_event(&event);
    if (fault) owner_.on_fault(*this, *fault);
    if (fabric::paths::may_change_paths(event.event_type)) {
      owner_.on_port_event(*this, event.element.port_num);
    }
  }
  if (errno != EAGAIN && errno != EINTR) on_removed();
}

void Device::check_presence() {
  if (events_ && !path_.empty() && access(path_.c_str(), F_OK) != 0 && errno == ENOENT) {
    on_removed();
  }
}

void Device::on_removed() {
  events_.reset();
  owner_.on_fault(*this, {nullptr, name_ + " was removed"});
}

}  // namespace railmpi::transport::verbs
