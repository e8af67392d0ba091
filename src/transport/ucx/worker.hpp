// All that the provider asks of UCP.
#pragma once

#include <ucp/api/ucp.h>

#include <list>

#include "base/system/shared_library.hpp"
#include "transport/provider.hpp"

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
  RAILMPI_IMPORT(library, ucp_worker_progress, progress);
  RAILMPI_IMPORT(library, ucp_worker_arm, arm);
  RAILMPI_IMPORT(library, ucp_ep_create, create_endpoint);
  RAILMPI_IMPORT(library, ucp_ep_close_nbx, close_endpoint);
  RAILMPI_IMPORT(library, ucp_ep_print_info, print_endpoint);
  RAILMPI_IMPORT(library, ucp_tag_send_nbx, send);
  RAILMPI_IMPORT(library, ucp_tag_recv_nbx, receive);
  RAILMPI_IMPORT(library, ucp_tag_probe_nb, probe);
  RAILMPI_IMPORT(library, ucp_tag_msg_recv_nbx, receive_probed);
  RAILMPI_IMPORT(library, ucp_request_cancel, cancel_request);
  RAILMPI_IMPORT(library, ucp_request_check_status, check_request);
  RAILMPI_IMPORT(library, ucp_request_free, free_request);
  RAILMPI_IMPORT(library, ucs_status_string, status_text);
};

using Tag = ucp_tag_t;

// A send or a receive. It moves from list to list, so that its buffer stays in place and is reused.
struct Transfer {
  // Makes the buffer hold `length` bytes.
  std::byte* make_room(std::size_t length);
  ByteView contents() const { return {buffer.data(), size}; }

  // UCX's handle while it is under way, and else its status as UCS_PTR_STATUS() reads it.
  void* request = nullptr;
  Tag tag = 0;
  Bytes buffer;
  std::size_t size = 0;
  // Of a read.
  std::uint64_t token = 0;
};

using Transfers = std::list<Transfer>;

// Messages are tagged, because UCX matches those in the order that they were sent. It promises no
// order for active messages.
class Worker : NonCopyable {
 public:
  Worker();
  ~Worker();

  Bytes address() const;
  int descriptor() const;
  bool progress() const { return ucp_.progress(worker_.get()) != 0; }
  // False if there is work to do first.
  bool arm() const { return ucp_.arm(worker_.get()) == UCS_OK; }

  // `fault` is set when the endpoint fails, and must outlive it. Null if it fails at once.
  ucp_ep_h connect(ByteView address, ucs_status_t& fault) const;
  void disconnect(ucp_ep_h endpoint) const;
  PathLabel describe(ucp_ep_h endpoint) const;
  const char* explain(ucs_status_t status) const { return ucp_.status_text(status); }

  // Adds an idle transfer to the end of the list.
  Transfer& add_to(Transfers& list);
  void recycle(Transfers& list, Transfers::iterator ended) {
    idle_.splice(idle_.begin(), list, ended);
  }
  // Cancels them as far as UCX can, and empties the list.
  void abandon(Transfers& list);

  // The memory stays in place until the transfer has ended.
  void send(Transfer& transfer, ucp_ep_h to, Tag tag, ByteView data) const;
  void receive(Transfer& transfer, Tag tag, MutableBytes into) const;
  // Starts to receive the oldest message that no receive awaits, if there is one, as a new transfer
  // of the list. One that is longer than `most` ends in an error.
  bool receive_any(Transfers& list, std::size_t most);
  // UCS_INPROGRESS until it has ended. Transfers may end in any order.
  ucs_status_t status_of(Transfer& transfer) const;

 private:
  template <typename T>
  using Held = std::unique_ptr<T, void (*)(T*)>;

  void check(ucs_status_t status, std::string_view action) const;

  const LibUcp ucp_;
  Transfers idle_;
  // UCX may use their buffers for as long as the worker lives.
  Transfers abandoned_;
  Held<ucp_context> context_{nullptr, ucp_.cleanup};
  Held<ucp_worker> worker_{nullptr, ucp_.destroy_worker};
};

}  // namespace railmpi::transport::ucx
