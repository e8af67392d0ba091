// All that the transport asks of UCP.
#pragma once

#include <ucp/api/ucp.h>

#include <list>

#include "base/system/shared_library.hpp"
#include "transport/rails.hpp"

namespace railmpi::transport::ucx {

SharedLibrary load_libucp();

struct LibUcp {
  SharedLibrary library = load_libucp();
  RAILMPI_IMPORT(library, ucp_init_version, init);
  RAILMPI_IMPORT(library, ucp_cleanup, cleanup);
  RAILMPI_IMPORT(library, ucp_worker_create, create_worker);
  RAILMPI_IMPORT(library, ucp_worker_destroy, destroy_worker);
  RAILMPI_IMPORT(library, ucp_worker_get_address, get_address);
  RAILMPI_IMPORT(library, ucp_worker_release_address, release_address);
  RAILMPI_IMPORT(library, ucp_worker_get_efd, get_descriptor);
  RAILMPI_IMPORT(library, ucp_worker_set_am_recv_handler, set_handler);
  RAILMPI_IMPORT(library, ucp_worker_progress, progress);
  RAILMPI_IMPORT(library, ucp_worker_arm, arm);
  RAILMPI_IMPORT(library, ucp_ep_create, create_endpoint);
  RAILMPI_IMPORT(library, ucp_ep_close_nbx, close_endpoint);
  RAILMPI_IMPORT(library, ucp_ep_print_info, print_endpoint);
  RAILMPI_IMPORT(library, ucp_am_send_nbx, send_message);
  RAILMPI_IMPORT(library, ucp_tag_send_nbx, send_tagged);
  RAILMPI_IMPORT(library, ucp_tag_recv_nbx, receive_tagged);
  RAILMPI_IMPORT(library, ucp_request_cancel, cancel_request);
  RAILMPI_IMPORT(library, ucp_request_check_status, check_request);
  RAILMPI_IMPORT(library, ucp_request_free, free_request);
  RAILMPI_IMPORT(library, ucs_status_string, status_text);
};

// The callbacks that UCX gets only take notes, so no exception passes through it.
class Worker : NonCopyable {
 public:
  // UCX's handle for an operation under way. Null for one that is complete.
  using Request = void*;

  Worker();

  Bytes address() const;
  int descriptor() const;
  bool progress() const { return ucp_.progress(worker_.get()) != 0; }
  // False if there is work to do first.
  bool arm() const { return ucp_.arm(worker_.get()) == UCS_OK; }
  bool is_sending() const { return !sends_.empty(); }
  // Swaps the messages that have arrived, each with its size before it, for an empty buffer.
  void take_arrivals(Bytes& empty) { arrivals_.swap(empty); }

  // `fault` is set when the endpoint fails, and must outlive it.
  ucp_ep_h connect(ByteView address, ucs_status_t& fault) const;
  void disconnect(ucp_ep_h endpoint) const;
  PathLabel describe(ucp_ep_h endpoint) const;
  const char* explain(ucs_status_t status) const { return ucp_.status_text(status); }

  // One message of two parts. `header` is copied, and `body` stays in place until the peer has it.
  ucs_status_t send(ucp_ep_h to, ByteView header, ByteView body);
  // Of any size, and without a copy where UCX can. `data` stays in place likewise.
  ucs_status_t send_tagged(ucp_ep_h to, ByteView data, std::uint64_t tag);
  Request receive_tagged(MutableBytes into, std::uint64_t tag) const;
  // Frees the request unless it gives UCS_INPROGRESS.
  ucs_status_t outcome_of(Request request) const;
  void abandon(Request request) const;

 private:
  struct Send {
    Worker* worker = nullptr;
    std::list<Send>::iterator place;
    Bytes header;
  };

  template <typename T>
  using Held = std::unique_ptr<T, void (*)(T*)>;

  void check(ucs_status_t status, std::string_view action) const;
  void listen();
  template <typename Start>
  ucs_status_t start_send(ByteView header, std::uint32_t flags, const Start& start);
  void recycle(Send& send) { spare_.splice(spare_.begin(), sends_, send.place); }

  const LibUcp ucp_;
  std::list<Send> sends_;
  std::list<Send> spare_;
  Bytes arrivals_;
  Held<ucp_context> context_{nullptr, ucp_.cleanup};
  Held<ucp_worker> worker_{nullptr, ucp_.destroy_worker};
};

}  // namespace railmpi::transport::ucx
