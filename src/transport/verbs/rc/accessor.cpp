#include "transport/verbs/rc/accessor.hpp"

#include <algorithm>
#include <atomic>

#include "base/objects/serial.hpp"
#include "transport/verbs/rc/data_path.hpp"

namespace railmpi::transport::verbs {
namespace {

constexpr std::size_t kBouncedPiece = kRdmaFrameSize - kHeaderRoom;

}  // namespace

std::optional<Grant> RcAccessor::grant(const Region& region) {
  if (is_lost() || connection_->halted()) return std::nullopt;
  WriteLog& log = path_->write_log();
  if (!log.has_live_counts) log.has_live_counts = connection_->tells_packets_taken();
  if (log_word_ == nullptr) log_word_ = log.take_word();
  if (!log.has_live_counts || log_word_ == nullptr) return std::nullopt;
  return Grant{region.key(), log.key_of(log_word_), *log.has_live_counts ? 1U : 0U};
}

void RcAccessor::start(Operation& operation) {
  RAILMPI_ASSERT(!operation.local.empty());
  operation.posted = operation.completed = 0;
  operation.state = is_lost() ? Operation::State::kCutOff : Operation::State::kUnderWay;
  if (is_lost()) return;
  waiting_.push_back(&operation);
  post_waiting();
}

void RcAccessor::post_waiting() {
  while (!is_lost()) {
    if (owed_log_entry_ && !post_log_entry()) return;
    if (waiting_.empty() || !post_piece_of(*waiting_.front())) return;
  }
}

bool RcAccessor::post_log_entry() {
  std::uint64_t packets = connection_->packets_posted();
  if (!connection_->admits_log_entry() ||
      !post(nullptr, std::as_writable_bytes(std::span(&packets, 1)), *owed_log_entry_, true)) {
    return false;
  }
  owed_log_entry_.reset();
  return true;
}

bool RcAccessor::post_piece_of(Operation& operation) {
  if (!connection_->admits_access(operation.kind == Operation::Kind::kRead)) return false;
  const std::size_t most = operation.region != nullptr ? SIZE_MAX : kBouncedPiece;
  const MutableBytes rest = operation.local.subspan(operation.posted);
  const std::size_t size = std::min({rest.size(), most, connection_->largest_access()});
  const bool is_last = size == rest.size();
  const bool is_logged = operation.kind == Operation::Kind::kLoggedWrite;
  RemoteKey remote = operation.grant->memory;
  remote.address += operation.offset + operation.posted;
  if (!post(&operation, rest.first(size), remote, is_last && !is_logged)) return false;
  operation.posted += size;
  if (is_last) waiting_.pop_front();
  if (is_logged) owed_log_entry_ = operation.grant->log;
  return true;
}

bool RcAccessor::post(Operation* operation, MutableBytes local, RemoteKey remote,
                      bool is_signalled) {
  const bool is_read = operation != nullptr && operation->kind == Operation::Kind::kRead;
  const auto* region =
      static_cast<const RegisteredRegion*>(operation != nullptr ? operation->region : nullptr);
  Piece piece{operation, local.size(), std::nullopt, connection_->packets_posted()};
  ibv_sge data{address_of(local.data()), static_cast<std::uint32_t>(local.size()), 0};
  ibv_send_wr request{};
  request.opcode = is_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
  request.sg_list = &data;
  request.num_sge = 1;
  request.wr.rdma.remote_addr = remote.address;
  request.wr.rdma.rkey = static_cast<std::uint32_t>(remote.key);
  if (!is_read && local.size() <= connection_->inline_size()) {
    request.send_flags = IBV_SEND_INLINE;
  } else if (region != nullptr) {
    data.lkey = region->local_key();
  } else {
    piece.buffer = path_->bounces().take(buffers_held_);
    if (!piece.buffer) {
      if (buffers_held_ == 0) path_->resume_later(*this);
      return false;
    }
    ++buffers_held_;
    if (!is_read) copy_bytes(piece.buffer->data, local.data(), local.size());
    data = {address_of(piece.buffer->data), data.length, piece.buffer->key};
  }
  if (is_signalled || is_read || piece.buffer) request.send_flags |= IBV_SEND_SIGNALED;
  piece.serial = connection_->post_access(request);
  pieces_.push_back(piece);
  return true;
}

void RcAccessor::on_done(std::uint32_t serial) {
  while (acknowledged_ < pieces_.size() &&
         serial_distance(serial, pieces_[acknowledged_].serial) >= 0) {
    Piece& piece = pieces_[acknowledged_++];
    Operation* operation = piece.operation;
    const bool is_read = operation != nullptr && operation->kind == Operation::Kind::kRead;
    if (is_read && piece.buffer) {
      copy_bytes(operation->local.data() + operation->completed, piece.buffer->data, piece.size);
    }
    auto& counts = path_->home().device.counts();
    if (operation != nullptr) (is_read ? counts.bytes_got : counts.bytes_put) += piece.size;
    release_buffer_of(piece);
    if (is_read) complete_acknowledged();
  }
}

void RcAccessor::complete_acknowledged() {
  for (; acknowledged_ != 0; --acknowledged_, pieces_.pop_front()) {
    const Piece& piece = pieces_.front();
    if (piece.operation == nullptr) continue;
    Operation& operation = *piece.operation;
    operation.completed += piece.size;
    if (operation.completed == operation.local.size()) operation.state = Operation::State::kDone;
  }
}

void RcAccessor::release_buffer_of(Piece& piece) {
  if (!piece.buffer) return;
  path_->bounces().give_back(*std::exchange(piece.buffer, std::nullopt));
  --buffers_held_;
}

void RcAccessor::on_lost() {
  if (log_word_ != nullptr) {
    WriteLog& log = path_->write_log();
    const std::optional<std::uint32_t> taken =
        log.has_live_counts.value_or(false) ? connection_->query_packets_taken() : std::nullopt;
    landed_ = {std::atomic_ref(*log_word_).load(), taken.value_or(0), taken ? 1U : 0U};
    log.give_back(std::exchange(log_word_, nullptr));
  }

  packets_posted_ = connection_->packets_posted();
  packet_size_ = connection_->qp_path().mtu;
  for (Operation* operation : std::exchange(waiting_, {})) {
    operation->state = Operation::State::kCutOff;
  }
  for (Piece& piece : pieces_) {
    release_buffer_of(piece);
    if (piece.operation == nullptr || piece.operation->state == Operation::State::kRefused)
      continue;
    piece.operation->state =
        piece.serial == refused_ ? Operation::State::kRefused : Operation::State::kCutOff;
  }
  connection_ = nullptr;
  while (!watchers_.empty()) watchers_.pop_front().on_lost();
  detach();
}

void RcAccessor::detach() {
  if (linked()) unlink();
  while (!watchers_.empty()) watchers_.pop_front();
  connection_ = nullptr;
  path_ = nullptr;
}

std::size_t RcAccessor::landed_of(const Operation& write, const Landed& account) const {
  RAILMPI_ASSERT(write.state == Operation::State::kCutOff);
  // Fewer packets are ever under way than there are numbers.
  const std::uint64_t missing = (packets_posted_ - account.counted) & kPsnMask;
  const bool is_counted = account.has_count != 0 && missing <= packets_posted_;
  const std::uint64_t taken = std::max(account.logged, is_counted ? packets_posted_ - missing : 0);

  std::size_t landed = write.completed;
  for (const Piece& piece : pieces_) {
    if (piece.operation != &write || taken <= piece.first_packet) continue;
    landed += std::min<std::uint64_t>(piece.size, (taken - piece.first_packet) * packet_size_);
  }
  return landed;
}

}  // namespace railmpi::transport::verbs
