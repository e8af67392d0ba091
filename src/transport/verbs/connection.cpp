#include "transport/verbs/connection.hpp"

#include <algorithm>
#include <bit>

#include "fabric/service_class.hpp"
#include "transport/verbs/data_path.hpp"

namespace railmpi::transport::verbs {
namespace {

constexpr std::uint32_t kSendDepth = 128;
// Adapters lock their send queues. With these, hundreds of peers fit the usual limit of 8 MiB.
constexpr std::uint32_t kFrugalSendDepth = 16;
constexpr std::uint32_t kSignalsPerQueue = 4;
// More would only make frames wait behind them in the send queue.
constexpr std::uint32_t kReadDepth = 16;
constexpr std::uint32_t kPsnMask = 0xffffff;
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
// Other networks count their epochs from one.
constexpr std::uint64_t kRdmaEpochBit = std::uint64_t{1} << 63;

// A request's id is its serial number and these.
constexpr std::uint64_t kReadPieceBit = std::uint64_t{1} << 32;
constexpr std::uint64_t kLastPieceBit = std::uint64_t{1} << 33;

}  // namespace

RcConnection::RcConnection(DataPath& path, const Route& route, std::uint32_t first_psn,
                           Receiver& receiver)
    : path_(path), receiver_(&receiver), route_(route) {
  Device& device = path.home().device;
  const std::uint32_t wanted_depth = device.registry().tight() ? kFrugalSendDepth : kSendDepth;
  depth_ = std::bit_floor(std::min<std::uint32_t>(wanted_depth, device.limits().max_qp_wr));
  qp_ = make_reliable_qp(path.home(), route.local.pkey_index, depth_, path.inline_size());
  inline_size_ = path.inline_size();
  local_ = {qp_->qp_num, first_psn & kPsnMask,
            std::min<std::uint32_t>(kReadDepth, device.limits().max_qp_rd_atom)};
  if (inline_size_ < kBareFrameSize) {
    bare_copies_ = Mapping::anonymous(depth_ * kBareFrameSize);
    bare_registration_ =
        device.registry().pin(device.domain(), bare_copies_.bytes(), IBV_ACCESS_LOCAL_WRITE);
  }
  frame_request_.opcode = IBV_WR_SEND;
  frame_request_.sg_list = &frame_piece_;
  frame_request_.num_sge = 1;
}

RcConnection::~RcConnection() { path_.budget().give_back(in_flight()); }

PathLabel RcConnection::label() const {
  PathLabel label{path_.name(), std::string(technology_of(route_.gid_type)), granted_class_};
  if (granted_class_) {
    label.flaw = fabric::class_ignored(label.device, route_.gid_type,
                                       {route_.sl, route_.traffic_class}, *granted_class_);
  }
  return label;
}

std::uint64_t RcConnection::epoch() const {
  const auto mix = [](const QpAddress& end) {
    const std::uint64_t spread = (std::uint64_t{end.number} << 32 | end.first_psn) * kGoldenRatio;
    return spread ^ spread >> 32;
  };
  return (mix(local_) + mix(remote_.value_or(QpAddress{}))) | kRdmaEpochBit;
}

bool RcConnection::is_on(const Rail& rail) const {
  const auto* rdma = std::get_if<fabric::RdmaRail>(&rail);
  return rdma != nullptr && rdma->ends[0].device == path_.home().device.name() &&
         rdma->ends[0].port == path_.home().port && route_.same_ends(Route::of(*rdma, false));
}

void RcConnection::close() { path_.break_off(*this, "it was closed"); }

void RcConnection::join(const QpAddress& remote) {
  connect_qp(*qp_, path_.home(), route_, local_, remote);
  remote_ = remote;
  granted_class_ = query_class(*qp_);
}

inline void RcConnection::submit(ibv_send_wr& request) {
  request.wr_id |= ++posted_;
  path_.budget().take();
  if ((posted_ - signalled_) * kSignalsPerQueue >= depth_ || path_.budget().scarce()) {
    request.send_flags |= IBV_SEND_SIGNALED;
  }
  if ((request.send_flags & IBV_SEND_SIGNALED) != 0) signalled_ = posted_;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(qp_.get(), &request, &refused); error != 0) [[unlikely]] {
    on_refused(error);
  }
}

bool RcConnection::post(ByteView frame) {
  if (in_flight() >= depth_ || path_.budget().exhausted()) [[unlikely]] {
    return false;
  }
  frame_piece_ = {address_of(frame.data()), static_cast<std::uint32_t>(frame.size()),
                  path_.arena_key()};
  frame_request_.wr_id = 0;
  frame_request_.send_flags = 0;
  if (frame.size() <= inline_size_) {
    frame_request_.send_flags = IBV_SEND_INLINE;
  } else if (frame.size() <= kBareFrameSize) [[unlikely]] {
    stage_bare(frame);
  }
  submit(frame_request_);
  return true;
}

bool RcConnection::post_piece(ibv_sge piece) {
  if (in_flight() >= depth_ || path_.budget().exhausted()) return false;
  ibv_send_wr request{};
  request.opcode = IBV_WR_SEND;
  request.sg_list = &piece;
  request.num_sge = 1;
  submit(request);
  return true;
}

void RcConnection::stage_bare(ByteView frame) {
  std::byte* copy = bare_copies_.data() + posted_ % depth_ * kBareFrameSize;
  copy_bytes(copy, frame.data(), frame.size());
  frame_piece_.addr = address_of(copy);
  frame_piece_.lkey = bare_registration_->lkey;
}

std::unique_ptr<Region> RcConnection::expose(MutableBytes memory, Access access) {
  Device& device = path_.home().device;
  return device.registry().expose(device.domain(), memory, access);
}

void RcConnection::read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) {
  const std::uint32_t local_key = static_cast<RegisteredRegion&>(target).local_key();
  waiting_reads_.push_back({source, into, local_key, token});
  post_reads();
}

void RcConnection::post_reads() {
  while (!waiting_reads_.empty() && read_pieces_in_flight_ < kReadDepth && in_flight() < depth_) {
    if (path_.budget().exhausted()) {
      path_.resume_reads_later(*this);
      return;
    }
    post_read_piece();
  }
}

void RcConnection::post_read_piece() {
  Read& read = waiting_reads_.front();
  const std::size_t size = std::min(read.into.size(), path_.largest_read());
  ibv_sge piece{address_of(read.into.data()), static_cast<std::uint32_t>(size), read.local_key};
  ibv_send_wr request{};
  request.wr_id = kReadPieceBit;
  request.opcode = IBV_WR_RDMA_READ;
  request.send_flags = IBV_SEND_SIGNALED;
  request.sg_list = &piece;
  request.num_sge = 1;
  request.wr.rdma.remote_addr = read.source.address;
  request.wr.rdma.rkey = static_cast<std::uint32_t>(read.source.key);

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
  path_.budget().give_back(serial - retired_);
  retired_ = serial;
  if ((id & kReadPieceBit) != 0) --read_pieces_in_flight_;
}

void RcConnection::on_send_done(std::uint64_t id) {
  retire_until(id);
  post_reads();
  if ((id & kLastPieceBit) != 0) {
    const std::uint64_t token = posted_reads_.front().token;
    posted_reads_.pop_front();
    receiver_->on_read_done(token);
  }
}

void RcConnection::halt() {
  halt_qp(*qp_);
  depth_ = 0;
  if (linked()) unlink();
}

void RcConnection::on_refused(int error) {
  path_.break_off(*this, fmt::format("cannot post a request: {}", errno_text(error)));
}

}  // namespace railmpi::transport::verbs
