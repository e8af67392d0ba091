// The functions of librdmacm that RailMPI calls. The library is loaded at the first call, so a job
// that has no use for it neither waits for it nor needs it installed.
#include <rdma/rdma_cma.h>

#include "fabric/rdma_core/library.hpp"

#define RAILMPI_REAL(function) RAILMPI_FOUND_BY(cm_symbol, function)

// Every other call needs a channel, so only this one can find the library missing or too old.
rdma_event_channel* rdma_create_event_channel() {
  if (railmpi::fabric::rdma_core::cm_symbol("rdma_establish") != nullptr) {
    return RAILMPI_REAL(rdma_create_event_channel)();
  }
  errno = ELIBACC;
  return nullptr;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  RAILMPI_REAL(rdma_destroy_event_channel)(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  return RAILMPI_REAL(rdma_get_cm_event)(channel, event);
}

int rdma_ack_cm_event(rdma_cm_event* event) { return RAILMPI_REAL(rdma_ack_cm_event)(event); }

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  return RAILMPI_REAL(rdma_create_id)(channel, id, context, ps);
}

int rdma_destroy_id(rdma_cm_id* id) { return RAILMPI_REAL(rdma_destroy_id)(id); }

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, size_t optlen) {
  return RAILMPI_REAL(rdma_set_option)(id, level, optname, optval, optlen);
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return RAILMPI_REAL(rdma_bind_addr)(id, addr);
}

int rdma_listen(rdma_cm_id* id, int backlog) { return RAILMPI_REAL(rdma_listen)(id, backlog); }

__be16 rdma_get_src_port(rdma_cm_id* id) { return RAILMPI_REAL(rdma_get_src_port)(id); }

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int timeout_ms) {
  return RAILMPI_REAL(rdma_resolve_addr)(id, src_addr, dst_addr, timeout_ms);
}

int rdma_resolve_route(rdma_cm_id* id, int timeout_ms) {
  return RAILMPI_REAL(rdma_resolve_route)(id, timeout_ms);
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return RAILMPI_REAL(rdma_connect)(id, conn_param);
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  return RAILMPI_REAL(rdma_accept)(id, conn_param);
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
  return RAILMPI_REAL(rdma_reject)(id, private_data, private_data_len);
}

int rdma_establish(rdma_cm_id* id) { return RAILMPI_REAL(rdma_establish)(id); }

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) {
  return RAILMPI_REAL(rdma_join_multicast)(id, addr, context);
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  return RAILMPI_REAL(rdma_leave_multicast)(id, addr);
}
