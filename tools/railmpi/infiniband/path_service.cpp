#include "railmpi/infiniband/path_service.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/handles.hpp"
#include "base/identity.hpp"
#include "base/log.hpp"

namespace railmpi::cli {

using fabric::paths::AcmStatus;

namespace {

// For so long, what was read of the ports and of the neighbours is taken to hold.
constexpr Duration kShelfLife = std::chrono::seconds(1);

AcmStatus status_for(fabric::paths::Outcome outcome) {
  return outcome == fabric::paths::Outcome::kTimedOut ? AcmStatus::kTimedOut : AcmStatus::kNoData;
}

}  // namespace

// Only an event tells of a subnet manager that has restarted with other routes and the same LIDs.
class PathService::DeviceEvents : NonCopyable {
 public:
  DeviceEvents(PathService& service, const std::string& name) : service_(service), name_(name) {
    int count = 0;
    const Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&count));
    for (ibv_device* device : std::span(list.get(), list ? count : 0)) {
      if (name == ibv_get_device_name(device)) context_.reset(ibv_open_device(device));
    }
    if (!context_ || fcntl(context_->async_fd, F_SETFL, O_NONBLOCK) != 0) return;
    watch_.emplace(service.loop_, context_->async_fd, Readiness::kReadable, Urgency::kControl,
                   [this] { read(); });
  }

  bool has_lost_its_device() const { return context_ && !watch_; }

 private:
  void read() {
    ibv_async_event event{};
    if (ibv_get_async_event(context_.get(), &event) != 0) {
      if (errno != EAGAIN && errno != EINTR) watch_.reset();
      return;
    }
    ibv_ack_async_event(&event);
    if (fabric::paths::may_change_paths(event.event_type)) {
      service_.on_port_event(name_, event.element.port_num);
    }
  }

  PathService& service_;
  std::string name_;
  Owned<ibv_context, ibv_close_device> context_;
  std::optional<Watch> watch_;
};

std::uint16_t default_pkey(const fabric::LocalPort& port) {
  for (const std::uint16_t pkey : port.pkeys) {
    if (const std::optional<std::uint16_t> best = port.pkey_for(pkey)) return *best;
  }
  return UINT16_MAX;
}

std::shared_ptr<fabric::paths::Storage> open_storage_or_warn(const Settings& settings,
                                                             const fabric::LocalPort& port) {
  return fabric::paths::open_storage(settings.path_cache, port.gid,
                                     [](const fabric::Finding& why) { log_line(to_line(why)); });
}

PathService::PathService(EventLoop& loop, const Settings& settings)
    : loop_(loop), settings_(settings) {
  // Better no server than one that can answer nobody.
  fabric::paths::open_umad_administrator(
      loop, fabric::infiniband_ports(settings.path.devices).front(), nullptr);
  read_ports();
}

PathService::~PathService() = default;

void PathService::answer(const fabric::paths::AcmHeader& header, fabric::paths::AcmRequest request,
                         OnReply on_reply) {
  const auto refuse = [&](AcmStatus status) { on_reply(acm_refusal(header, status)); };
  if (request.status != AcmStatus::kSuccess) return refuse(request.status);
  std::optional<Address> source_ip_to_tell;
  if (request.destination_ip) {
    const std::optional<fabric::paths::IpoibWay> way = find_way(request);
    if (!way) return refuse(AcmStatus::kNoData);
    request.sgid = way->sgid;
    request.key = {way->dgid, 0, way->pkey, request.key.traffic_class};
    if (!request.source_ip) source_ip_to_tell = way->source_ip;
  }
  if (loop_.now() - ports_read_at_ > kShelfLife) read_ports();
  const fabric::LocalPort* port = port_for(request);
  if (port == nullptr) return refuse(AcmStatus::kBadSource);
  if (port->state != fabric::PortState::kActive) return refuse(AcmStatus::kNotConnected);
  const auto pkey = port->pkey_for(request.key.pkey != 0 ? request.key.pkey : default_pkey(*port));
  if (!pkey) return refuse(AcmStatus::kBadSource);
  request.key.pkey = *pkey;
  finder_for(*port).find(
      {.key = request.key, .must_ask = request.must_ask, .must_not_ask = request.will_not_wait},
      [=, on_reply = std::move(on_reply)](const fabric::paths::Answer& answer) {
        on_reply(answer.outcome == fabric::paths::Outcome::kFound
                     ? acm_answer(header, answer.record, source_ip_to_tell)
                     : acm_refusal(header, status_for(answer.outcome)));
      });
}

void PathService::read_ports() {
  ports_read_at_ = loop_.now();
  try {
    ports_ = fabric::infiniband_ports(settings_.path.devices);
  } catch (const Error&) {
    ports_.clear();  // until the driver is back
  }
  std::erase_if(events_, [&](const auto& entry) {
    if (!entry.second->has_lost_its_device()) return false;
    std::erase_if(finders_, [&](const auto& f) { return f.second.source().device == entry.first; });
    return true;
  });
  for (const fabric::LocalPort& port : ports_) {
    std::unique_ptr<DeviceEvents>& events = events_[port.device];
    if (!events) events = std::make_unique<DeviceEvents>(*this, port.device);
    if (finders_.contains(port.gid)) finder_for(port).update(port, /*had_event=*/false);
  }
}

void PathService::on_port_event(const std::string& device, int number) {
  read_ports();
  for (const fabric::LocalPort& port : ports_) {
    if (port.device != device || port.number != number) continue;
    finder_for(port).update(port, /*had_event=*/true);
  }
}

// librdmacm has the kernel resolve an address before it asks us for the path.
std::optional<fabric::paths::IpoibWay> PathService::find_way(
    const fabric::paths::AcmRequest& request) {
  const auto look = [&] {
    return fabric::paths::find_ipoib_way(configuration_, neighbours_, request.source_ip,
                                         *request.destination_ip);
  };
  const bool is_fresh = loop_.now() - neighbours_read_at_ < kShelfLife;
  if (const auto way = look(); way && is_fresh) return way;
  try {
    if (!is_fresh) configuration_ = fabric::read_ip_configuration();
    neighbours_ = fabric::read_ipoib_neighbours();
  } catch (const Error&) {
    return std::nullopt;  // the client asks the kernel
  }
  if (!is_fresh) neighbours_read_at_ = loop_.now();
  return look();
}

const fabric::LocalPort* PathService::port_for(const fabric::paths::AcmRequest& request) const {
  const auto found = std::ranges::find_if(ports_, [&](const fabric::LocalPort& port) {
    if (!request.sgid.is_unspecified()) return request.sgid == port.gid;
    return request.slid == 0 || request.slid == port.lid;
  });
  return found == ports_.end() ? nullptr : &*found;
}

// Not through RDMA CM, which would ask this very server.
fabric::paths::Finder& PathService::finder_for(const fabric::LocalPort& port) {
  if (const auto known = finders_.find(port.gid); known != finders_.end()) return known->second;
  return finders_
      .try_emplace(port.gid, loop_, port, open_storage_or_warn(settings_, port),
                   fabric::paths::open_umad_administrator,
                   fabric::paths::Demand{.timeout = settings_.path_timeout}, random_number())
      .first->second;
}

}  // namespace railmpi::cli
