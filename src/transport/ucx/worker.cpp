#include "transport/ucx/worker.hpp"

#include <cstdio>
#include <cstdlib>

#include "base/handles.hpp"
#include "base/system/thread.hpp"
#include "base/text.hpp"

namespace railmpi::transport::ucx {
namespace {

constexpr unsigned kMessageId = 0;
constexpr ucp_tag_t kWholeTag = ~ucp_tag_t{0};

void append(Bytes& to, const void* data, std::size_t size) {
  const auto* bytes = static_cast<const std::byte*>(data);
  to.insert(to.end(), bytes, bytes + size);
}

}  // namespace

SharedLibrary load_libucp() {
  // Otherwise UCX patches libc's memory calls, and its mremap() loses the new address.
  setenv("UCX_MEM_EVENTS", "no", /*replace=*/0);
  return {"libucp.so.0", RAILMPI_UCX_FOLDER, "install UCX, or leave ucx out of --transport"};
}

Worker::Worker() {
  const BlockedSignals for_its_thread;
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
  wanted.features = UCP_FEATURE_AM | UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(ucp_.init(UCP_API_MAJOR, UCP_API_MINOR, &wanted, nullptr, &context), "start");
  context_.reset(context);

  ucp_worker_params_t mode{};
  mode.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  mode.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_.create_worker(context, &mode, &worker), "create a worker");
  worker_.reset(worker);
  listen();
}

void Worker::check(ucs_status_t status, std::string_view action) const {
  if (status != UCS_OK) fail("UCX cannot {}: {}", action, explain(status));
}

void Worker::listen() {
  ucp_am_handler_param_t handler{};
  handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                       UCP_AM_HANDLER_PARAM_FIELD_ARG;
  handler.id = kMessageId;
  handler.arg = &arrivals_;
  handler.cb = [](void* arg, const void* header, std::size_t header_size, void* body,
                  std::size_t body_size, const ucp_am_recv_param_t* details) noexcept {
    const bool is_here = (details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0;
    if (!is_here || body_size > kLargestFrameSize) return UCS_OK;
    Bytes& arrivals = *static_cast<Bytes*>(arg);
    const auto size = static_cast<std::uint32_t>(header_size + body_size);
    append(arrivals, &size, sizeof size);
    append(arrivals, header, header_size);
    append(arrivals, body, body_size);
    return UCS_OK;
  };
  check(ucp_.set_handler(worker_.get(), &handler), "receive messages");
}

Bytes Worker::address() const {
  ucp_address_t* own = nullptr;
  std::size_t size = 0;
  check(ucp_.get_address(worker_.get(), &own, &size), "give its address");
  Bytes copy;
  append(copy, own, size);
  ucp_.release_address(worker_.get(), own);
  return copy;
}

int Worker::descriptor() const {
  int fd = -1;
  check(ucp_.get_descriptor(worker_.get(), &fd), "wait for events");
  return fd;
}

ucp_ep_h Worker::connect(ByteView address, ucs_status_t& fault) const {
  ucp_ep_params_t peer{};
  peer.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                    UCP_EP_PARAM_FIELD_ERR_HANDLER;
  peer.address = reinterpret_cast<const ucp_address_t*>(address.data());
  peer.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  peer.err_handler = {
      [](void* arg, ucp_ep_h, ucs_status_t status) { *static_cast<ucs_status_t*>(arg) = status; },
      &fault};
  ucp_ep_h endpoint = nullptr;
  check(ucp_.create_endpoint(worker_.get(), &peer, &endpoint), "connect");
  return endpoint;
}

void Worker::disconnect(ucp_ep_h endpoint) const {
  ucp_request_param_t how{};
  how.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  how.flags = UCP_EP_CLOSE_FLAG_FORCE;
  Request closing = ucp_.close_endpoint(endpoint, &how);
  while (outcome_of(closing) == UCS_INPROGRESS) progress();
}

// Older releases tell only in prose: "# lane[0]: 2:rc_mlx5/mlx5_0:1.0 md[4] -> ...".
PathLabel Worker::describe(ucp_ep_h endpoint) const {
  char* buffer = nullptr;
  std::size_t size = 0;
  if (const Owned<FILE, std::fclose> stream{open_memstream(&buffer, &size)}) {
    ucp_.print_endpoint(endpoint, stream.get());
  }
  const Owned<char, std::free> text(buffer);
  bool in_lane = false;
  for (const std::string_view word : split_words({buffer, size})) {
    const std::size_t slash = word.find('/');
    if (in_lane && slash != std::string_view::npos) {
      const std::string_view transport = word.substr(0, slash);
      const std::string_view device = word.substr(slash + 1);
      return {std::string(device.substr(0, device.rfind('.'))),
              std::string(transport.substr(transport.find(':') + 1))};
    }
    in_lane |= word.starts_with("lane[");
  }
  return {"", "UCX"};
}

template <typename Start>
ucs_status_t Worker::start_send(ByteView header, std::uint32_t flags, const Start& start) {
  if (spare_.empty()) spare_.push_front({this, {}, {}});
  sends_.splice(sends_.begin(), spare_, spare_.begin());
  Send& send = sends_.front();
  send.place = sends_.begin();
  send.header.assign(header.begin(), header.end());

  ucp_request_param_t how{};
  how.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                     (flags != 0 ? UCP_OP_ATTR_FIELD_FLAGS : 0);
  how.flags = flags;
  how.user_data = &send;
  // A failure reaches the endpoint's handler too.
  how.cb.send = [](Request request, ucs_status_t, void* arg) {
    Send& done = *static_cast<Send*>(arg);
    done.worker->recycle(done);
    done.worker->ucp_.free_request(request);
  };
  Request request = start(send.header, how);
  if (UCS_PTR_IS_PTR(request)) return UCS_OK;
  recycle(send);
  return UCS_PTR_STATUS(request);
}

ucs_status_t Worker::send(ucp_ep_h to, ByteView header, ByteView body) {
  return start_send(header, UCP_AM_SEND_FLAG_EAGER, [&](ByteView kept, const auto& how) {
    return ucp_.send_message(to, kMessageId, kept.data(), kept.size(), body.data(), body.size(),
                             &how);
  });
}

ucs_status_t Worker::send_tagged(ucp_ep_h to, ByteView data, std::uint64_t tag) {
  return start_send({}, 0, [&](ByteView, const auto& how) {
    return ucp_.send_tagged(to, data.data(), data.size(), tag, &how);
  });
}

Worker::Request Worker::receive_tagged(MutableBytes into, std::uint64_t tag) const {
  const ucp_request_param_t plainly{};
  return ucp_.receive_tagged(worker_.get(), into.data(), into.size(), tag, kWholeTag, &plainly);
}

ucs_status_t Worker::outcome_of(Request request) const {
  if (!UCS_PTR_IS_PTR(request)) return UCS_PTR_STATUS(request);
  const ucs_status_t status = ucp_.check_request(request);
  if (status != UCS_INPROGRESS) ucp_.free_request(request);
  return status;
}

void Worker::abandon(Request request) const {
  if (!UCS_PTR_IS_PTR(request)) return;
  ucp_.cancel_request(worker_.get(), request);
  ucp_.free_request(request);
}

}  // namespace railmpi::transport::ucx
