#include "transport/ucx/worker.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/handles.hpp"
#include "base/system/thread.hpp"
#include "base/text.hpp"

namespace railmpi::transport::ucx {
namespace {

constexpr Tag kWholeTag = ~Tag{0};
constexpr ucp_request_param_t kNoOptions{};

}  // namespace

SharedLibrary load_libucp() {
  // Otherwise UCX patches libc's memory calls, and its mremap() loses the new address.
  setenv("UCX_MEM_EVENTS", "no", /*replace=*/0);
  return {"libucp.so.0", RAILMPI_UCX_FOLDER, "install UCX, or leave ucx out of --transport"};
}

std::byte* Transfer::make_room(std::size_t length) {
  if (buffer.size() < length) buffer.resize(length);
  size = length;
  return buffer.data();
}

Worker::Worker() {
  const BlockedSignals for_its_thread;
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
  wanted.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(ucp_.init(UCP_API_MAJOR, UCP_API_MINOR, &wanted, nullptr, &context), "start");
  context_.reset(context);

  ucp_worker_params_t mode{};
  mode.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  mode.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_.create_worker(context, &mode, &worker), "create a worker");
  worker_.reset(worker);
}

// UCX would print a warning for each message that was never received.
Worker::~Worker() {
  for (Transfers unread; receive_any(unread, 0);) abandon(unread);
}

void Worker::check(ucs_status_t status, std::string_view action) const {
  if (status != UCS_OK) fail("UCX cannot {}: {}", action, explain(status));
}

Bytes Worker::address() const {
  ucp_address_t* own = nullptr;
  std::size_t size = 0;
  check(ucp_.get_address(worker_.get(), &own, &size), "give its address");
  Bytes copy = bootstrap::copy_of({reinterpret_cast<const std::byte*>(own), size});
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
  const ucs_status_t status = ucp_.create_endpoint(worker_.get(), &peer, &endpoint);
  if (status == UCS_OK) return endpoint;
  fault = status;
  return nullptr;
}

void Worker::disconnect(ucp_ep_h endpoint) const {
  ucp_request_param_t how{};
  how.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  how.flags = UCP_EP_CLOSE_FLAG_FORCE;
  Transfer closing;
  closing.request = ucp_.close_endpoint(endpoint, &how);
  while (status_of(closing) == UCS_INPROGRESS) progress();
}

// Older releases give this only as text: "# lane[0]: 2:rc_mlx5/mlx5_0:1.0 md[4] -> ...".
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

Transfer& Worker::add_to(Transfers& list) {
  if (idle_.empty()) idle_.emplace_back();
  list.splice(list.end(), idle_, idle_.begin());
  list.back().request = nullptr;
  return list.back();
}

void Worker::abandon(Transfers& list) {
  for (const Transfer& transfer : list) {
    if (!UCS_PTR_IS_PTR(transfer.request)) continue;
    ucp_.cancel_request(worker_.get(), transfer.request);
    ucp_.free_request(transfer.request);
  }
  abandoned_.splice(abandoned_.end(), list);
}

void Worker::send(Transfer& transfer, ucp_ep_h to, Tag tag, ByteView data) const {
  transfer.request = ucp_.send(to, data.data(), data.size(), tag, &kNoOptions);
}

void Worker::receive(Transfer& transfer, Tag tag, MutableBytes into) const {
  transfer.request =
      ucp_.receive(worker_.get(), into.data(), into.size(), tag, kWholeTag, &kNoOptions);
}

bool Worker::receive_any(Transfers& list, std::size_t most) {
  ucp_tag_recv_info_t found{};
  ucp_tag_message_h message = ucp_.probe(worker_.get(), 0, /*tag_mask=*/0, /*remove=*/1, &found);
  if (message == nullptr) return false;
  Transfer& transfer = add_to(list);
  transfer.tag = found.sender_tag;
  std::byte* room = transfer.make_room(std::min(found.length, most));
  transfer.request = ucp_.receive_probed(worker_.get(), room, transfer.size, message, &kNoOptions);
  return true;
}

ucs_status_t Worker::status_of(Transfer& transfer) const {
  if (!UCS_PTR_IS_PTR(transfer.request)) return UCS_PTR_STATUS(transfer.request);
  const ucs_status_t status = ucp_.check_request(transfer.request);
  if (status == UCS_INPROGRESS) return status;
  ucp_.free_request(transfer.request);
  transfer.request = UCS_STATUS_PTR(status);  // NOLINT(performance-no-int-to-ptr)
  return status;
}

}  // namespace railmpi::transport::ucx
