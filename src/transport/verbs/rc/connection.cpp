#include "transport/verbs/rc/connection.hpp"

#include <algorithm>
#include <bit>

#include "base/assert.hpp"
#include "base/objects/serial.hpp"
#include "fabric/plan/service_class.hpp"
#include "transport/verbs/rc/data_path.hpp"

namespace railmpi::transport::verbs {
namespace {

// Adapters lock their send queues. With these, hundreds of peers fit the usual limit of 8 MiB.
constexpr std::uint32_t kFrugalSendDepth = 16;
constexpr std::uint32_t kSignalsPerQueue = 4;

// A request's id is its serial number and these.
constexpr std::uint64_t kReadPieceBit = std::uint64_t{1} << 32;
constexpr std::uint64_t kLastPieceBit = std::uint64_t{1} << 33;

}  // namespace

RcConnection::RcConnection(DataPath& path, const QpPath& qp_path, std::uint32_t first_psn,
                           Receiver& receiver)
    : PortConnection(path.home(), qp_path, receiver), path_(path), budget_(path.budget()) {
  Device& device = path.home().device;
  const std::uint32_t wanted_depth =
      device.registry().tight() ? kFrugalSendDepth : device.tunables().rdma_send_depth;
  depth_ = std::bit_floor(std::min<std::uint32_t>(wanted_depth, device.limits().max_qp_wr));
  qp_ = make_reliable_qp(path.home(), qp_path.local.pkey_index, depth_, path.inline_size());
  inline_size_ = std::min(path.inline_size(), qp_path.mtu);
  local_ = {
      qp_->qp_num, first_psn & kPsnMask,
      std::min<std::uint32_t>(device.tunables().rdma_read_depth, device.limits().max_qp_rd_atom)};
  if (inline_size_ < kBareFrameSize) {
    bare_copies_ = Mapping::anonymous(depth_ * kBareFrameSize);
    bare_registration_ =
        device.registry().pin(device.domain(), bare_copies_.bytes(), IBV_ACCESS_LOCAL_WRITE);
  }
  post_quickly_ = inline_send_call(device, *qp_);
  quick_request_.opcode = IBV_WR_SEND;
  quick_request_.sg_list = &quick_piece_;
  quick_request_.num_sge = 1;
  prepare_quick_request();
}

RcConnection::~RcConnection() {
  if (accessor_) accessor_->detach();
  budget_.give_back(in_flight());
  qp_.reset();  // before the ring that it may write to
  for (const Bounced& each : bounced_) path_.bounces().give_back(each.buffer);
}

PathLabel RcConnection::label() const {
  PathLabel label{path_.name(), std::string(technology_of(qp_path_.gid_type)), granted_class_};
  if (granted_class_) {
    label.flaw = fabric::class_ignored(label.device, qp_path_.gid_type,
                                       {qp_path_.sl, qp_path_.traffic_class}, *granted_class_);
  }
  return label;
}

void RcConnection::break_off(std::string reason) { path_.break_off(*this, std::move(reason)); }

void RcConnection::retire() { path_.retire(*this); }

bool RcConnection::has_delivered_all_but(const Tail& tail) const {
  const std::uint32_t arrived = first_failed_ ? *first_failed_ - 1 : retired_;
  const std::int32_t missing = serial_distance(posted_until_halt_, arrived);
  return std::cmp_less_equal(missing, tail.frames + (asking_ ? 1 : 0));
}

void RcConnection::join(const QpAddress& remote) {
  RAILMPI_ASSERT(!remote_);
  connect_qp(*qp_, path_.home(), qp_path_, local_, remote);
  remote_ = remote;
  granted_class_ = query_class(*qp_, path_.home().device, qp_path_);
  places_in_order_ = ibv_query_qp_data_in_order(qp_.get(), IBV_WR_RDMA_WRITE, 0) == 1;
  auto& counts = path_.home().device.counts();
  ++counts.connections;
  counts.ordered_connections += places_in_order_ ? 1 : 0;
}

// After a request that is not signalled there is room for one that is, or no completion might come.
bool RcConnection::has_room() const {
  return in_flight() < depth_ &&
         budget_.admits(signalled_ == posted_ ? in_flight() : 0, path_.queue_pairs());
}

inline bool RcConnection::next_is_signalled() const {
  return (posted_ + 1 - signalled_) * kSignalsPerQueue >= depth_;
}

void RcConnection::prepare_quick_request() {
  quick_limit_ = in_flight() < depth_ && !writer_ ? inline_size_ + 1 : 0;
  quick_request_.wr_id = posted_ + 1;
  quick_request_.send_flags = IBV_SEND_INLINE | (next_is_signalled() ? IBV_SEND_SIGNALED : 0);
}

// The counters are updated after the post, so that they add nothing to the latency.
[[gnu::always_inline]] inline void RcConnection::post_and_count(PostCall call,
                                                                ibv_send_wr& request) {
  RAILMPI_ASSERT(halted() || in_flight() < depth_);
  ibv_send_wr* refused;
  const int error = call(qp_.get(), &request, &refused);
  ++posted_;
  budget_.take();
  if ((request.send_flags & IBV_SEND_SIGNALED) != 0) signalled_ = posted_;
  if (request.opcode == IBV_WR_SEND) ++sends_;
  prepare_quick_request();
  if (error != 0) [[unlikely]] {
    on_refused(error);
  }
}

std::uint64_t RcConnection::packets_posted() const {
  return packets_ + (posted_ - packets_counted_until_);
}

// A read takes a packet number for each of its responses.
void RcConnection::submit(ibv_send_wr& request) {
  const std::uint32_t size = request.num_sge != 0 ? request.sg_list->length : 0;
  packets_ = packets_posted() + (size <= qp_path_.mtu ? 1 : (size - 1) / qp_path_.mtu + 1);
  packets_counted_until_ = posted_ + 1;
  request.wr_id |= posted_ + 1;
  if (next_is_signalled() || budget_.scarce()) request.send_flags |= IBV_SEND_SIGNALED;
  post_and_count(ibv_post_send, request);
}

bool RcConnection::post(ByteView frame) {
  if (frame.size() >= quick_limit_ || budget_.scarce()) [[unlikely]] {
    return post_otherwise(frame);
  }
  quick_piece_.addr = address_of(frame.data());
  quick_piece_.length = static_cast<std::uint32_t>(frame.size());
  post_and_count(post_quickly_, quick_request_);
  return true;
}

bool RcConnection::post_otherwise(ByteView frame) {
  if (!has_room()) return false;
  if (frame.size() > std::max<std::size_t>(inline_size_, kBareFrameSize) &&
      !path_.is_in_arena(frame)) {
    return post_bounced(frame);
  }
  if (!writer_ || !post_to_ring(frame)) submit_frame(frame, IBV_WR_SEND);
  return true;
}

bool RcConnection::post_bounced(ByteView frame) {
  const std::optional<BouncePool::Buffer> buffer = path_.bounces().take(bounced_.size());
  if (!buffer) return false;
  bounced_.push_back({posted_ + 1, *buffer});
  std::memcpy(buffer->data, frame.data(), frame.size());
  submit_piece({address_of(buffer->data), static_cast<std::uint32_t>(frame.size()), buffer->key},
               IBV_SEND_SIGNALED);
  return true;
}

void RcConnection::submit_frame(ByteView frame, ibv_wr_opcode opcode) {
  ibv_sge piece{address_of(frame.data()), static_cast<std::uint32_t>(frame.size()),
                path_.arena_key()};
  ibv_send_wr request{};
  request.opcode = opcode;
  request.sg_list = &piece;
  request.num_sge = 1;
  if (frame.size() <= inline_size_) {
    request.send_flags = IBV_SEND_INLINE;
  } else if (frame.size() <= kBareFrameSize) {
    std::byte* copy = bare_copies_.data() + posted_ % depth_ * kBareFrameSize;
    copy_bytes(copy, frame.data(), frame.size());
    piece = {address_of(copy), piece.length, bare_registration_->lkey};
  }
  submit(request);
}

bool RcConnection::post_piece(ibv_sge piece) {
  if (!has_room()) return false;
  submit_piece(piece, 0);
  return true;
}

void RcConnection::submit_piece(ibv_sge piece, unsigned flags) {
  ibv_send_wr request{};
  request.opcode = IBV_WR_SEND;
  request.send_flags = flags;
  request.sg_list = &piece;
  request.num_sge = 1;
  submit(request);
}

bool RcConnection::post_proof(const ProofNote& note) {
  static_assert(sizeof note <= kBareFrameSize && sizeof note != sizeof(RingNote));
  if (!has_room()) return false;
  submit_frame(bytes_of(note), IBV_WR_SEND_WITH_IMM);
  return true;
}

// A write of no bytes needs no key, and takes no buffer at the far end.
void RcConnection::ask_for_completion() {
  if (signalled_ == posted_ || asking_ || !has_room()) return;
  asking_ = posted_ + 1;
  ibv_send_wr request{};
  request.opcode = IBV_WR_RDMA_WRITE;
  request.send_flags = IBV_SEND_SIGNALED;
  submit(request);
}

std::unique_ptr<Region> RcConnection::expose(MutableBytes memory, Access access) {
  Device& device = path_.home().device;
  return device.registry().expose(device.domain(), memory, access);
}

void RcConnection::read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) {
  const std::uint32_t local_key = static_cast<RegisteredRegion&>(target).local_key();
  waiting_reads_.push_back({source, into, local_key, token});
  post_waiting();
}

std::uint32_t RcConnection::post_access(ibv_send_wr& request) {
  if (request.opcode == IBV_WR_RDMA_READ) {
    request.wr_id = kReadPieceBit;
    ++read_pieces_in_flight_;
  }
  const std::uint32_t serial = posted_ + 1;
  submit(request);
  return serial;
}

void RcConnection::post_waiting() {
  post_notes();
  post_reads();
  if (accessor_) accessor_->post_waiting();
}

void RcConnection::post_reads() {
  const int read_depth = path_.home().device.tunables().rdma_read_depth;
  while (!waiting_reads_.empty() && std::cmp_less(read_pieces_in_flight_, read_depth) &&
         in_flight() < depth_) {
    if (!has_room()) {
      if (budget_.exhausted()) path_.resume_later(*this);
      return;
    }
    post_read_piece();
  }
}

void RcConnection::post_read_piece() {
  Read& read = waiting_reads_.front();
  const std::size_t size = std::min(read.into.size(), largest_access());
  ibv_sge piece{address_of(read.into.data()), static_cast<std::uint32_t>(size), read.local_key};
  ibv_send_wr request{};
  request.wr_id = kReadPieceBit;
  request.opcode = IBV_WR_RDMA_READ;
  request.send_flags = IBV_SEND_SIGNALED;
  request.sg_list = &piece;
  request.num_sge = 1;
  request.wr.rdma.remote_addr = read.source.address;
  request.wr.rdma.rkey = static_cast<std::uint32_t>(read.source.key);

  path_.home().device.counts().bytes_read += size;
  read.source.address += size;
  read.into = read.into.subspan(size);
  if (read.into.empty()) {
    request.wr_id |= kLastPieceBit;
    posted_reads_.splice(posted_reads_.end(), waiting_reads_, waiting_reads_.begin());
  }
  ++read_pieces_in_flight_;
  submit(request);
}

void RcConnection::retire_until(std::uint64_t id) {
  const auto serial = static_cast<std::uint32_t>(id);
  RAILMPI_ASSERT(serial - retired_ <= in_flight());
  budget_.give_back(serial - retired_);
  retired_ = serial;
  while (!bounced_.empty() && serial_distance(serial, bounced_.front().serial) >= 0) {
    path_.bounces().give_back(bounced_.front().buffer);
    bounced_.erase(bounced_.begin());
  }
  prepare_quick_request();
  RAILMPI_ASSERT((id & kReadPieceBit) == 0 || is_reading());
  if ((id & kReadPieceBit) != 0) --read_pieces_in_flight_;
}

void RcConnection::on_send_done(std::uint64_t id) {
  retire_until(id);
  if (asking_ == retired_) asking_.reset();
  if (accessor_) accessor_->on_done(retired_);
  post_waiting();
  if ((id & kLastPieceBit) != 0) {
    RAILMPI_ASSERT(!posted_reads_.empty());
    const std::uint64_t token = posted_reads_.front().token;
    posted_reads_.pop_front();
    receiver_->on_read_done(token);
  }
}

void RcConnection::on_send_failed(std::uint64_t id, bool was_refused) {
  if (accessor_ && was_refused) accessor_->on_refused(static_cast<std::uint32_t>(id));
  if (!first_failed_) first_failed_ = static_cast<std::uint32_t>(id);
}

// An unsignalled request that succeeded leaves no trace. One that is posted now must fail, and if
// it is the first to, all the others arrived.
void RcConnection::halt_and_flush() {
  const bool asks = !first_failed_ && signalled_ != posted_ && has_room();
  posted_until_halt_ = posted_;
  halt();
  if (asks) submit_frame({}, IBV_WR_SEND_WITH_IMM);
}

void RcConnection::halt() {
  halt_qp(*qp_);
  depth_ = 0;
  prepare_quick_request();
  if (linked()) unlink();
}

void RcConnection::on_refused(int error) {
  on_send_failed(retired_ + 1);
  path_.break_off(*this, fmt::format("cannot post a request: {}", errno_text(error)));
}

}  // namespace railmpi::transport::verbs
