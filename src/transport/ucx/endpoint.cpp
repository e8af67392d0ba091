#include "transport/ucx/endpoint.hpp"

#include <algorithm>
#include <array>

namespace railmpi::transport::ucx {
namespace {

struct ReadOrder {
  std::uint64_t key;
  std::uint64_t size;
  std::uint64_t tag;
};

// A body up to this size travels with the header, and so is copied.
constexpr std::size_t kLargestCopied = std::max(kBareFrameSize, sizeof(ReadOrder));

}  // namespace

Proof Greeting::proof(const Secret& secret, PeerName from, PeerName to, ByteView address) const {
  Proof result;
  keyed_hash(result.bytes, secret, "ucx hello",
             {bytes_of(from), bytes_of(to), bytes_of(*this), address});
  return result;
}

Endpoint::~Endpoint() { shut(); }

void Endpoint::open(ByteView address) {
  endpoint_ = station_.worker.connect(address, fault_);
  label_ = station_.worker.describe(endpoint_);
}

void Endpoint::greet() {
  const Context& context = station_.context;
  const Greeting greeting{nonce_, peer_nonce_.value_or(Nonce{})};
  const Header header{greeting.proof(context.secret, context.self, peer_, station_.address),
                      context.self, 0, Header::Kind::kHello};
  note(station_.worker.send(endpoint_, ByteWriter().put(header).put(greeting).view(),
                            station_.address));
}

void Endpoint::on_greeting(const Greeting& greeting) {
  const bool has_heard_us = greeting.echo == nonce_;
  if (!peer_nonce_) {
    const Context& context = station_.context;
    peer_nonce_ = greeting.nonce;
    token_ = Proof::of(context.secret, "ucx token", context.self, peer_, nonce_, greeting.nonce);
    peer_token_ =
        Proof::of(context.secret, "ucx token", peer_, context.self, greeting.nonce, nonce_);
    if (!has_heard_us) greet();
  }
  if (has_heard_us && !std::exchange(is_proved_, true)) send(Header::Kind::kConfirm, {});
}

bool Endpoint::admits(const Header& header) {
  if (!peer_nonce_ || header.proof != peer_token_) return false;
  is_proved_ = true;
  return true;
}

void Endpoint::attach(Receiver& receiver) {
  receiver_ = &receiver;
  deliver_those_due();
}

void Endpoint::shut() {
  std::erase(station_.readers, this);
  if (is_open()) station_.worker.disconnect(std::exchange(endpoint_, nullptr));
  for (const Read& read : std::exchange(reads_, {})) station_.worker.abandon(read.request);
}

void Endpoint::note(ucs_status_t status) {
  if (fault_ == UCS_OK) fault_ = status;
}

void Endpoint::send(Header::Kind kind, ByteView body) {
  if (fault_ != UCS_OK) return;
  const Header header{token_, station_.context.self, sent_++, kind};
  const std::size_t copied = body.size() <= kLargestCopied ? body.size() : 0;
  std::array<std::byte, sizeof header + kLargestCopied> front;
  std::memcpy(front.data(), &header, sizeof header);
  copy_bytes(front.data() + sizeof header, body.data(), copied);
  note(station_.worker.send(endpoint_, ByteView(front).first(sizeof header + copied),
                            body.subspan(copied)));
}

bool Endpoint::post(ByteView frame) {
  send(Header::Kind::kFrame, frame);
  return true;
}

std::unique_ptr<Region> Endpoint::expose(MutableBytes memory, Access access) {
  return station_.regions.expose(memory, access, peer_);
}

void Endpoint::read(RemoteKey source, MutableBytes into, Region& /*target*/, std::uint64_t token) {
  const ReadOrder order{source.key, into.size(), ++station_.last_tag};
  reads_.push_back({station_.worker.receive_tagged(into, order.tag), token});
  enlist_as_reader();
  send(Header::Kind::kRead, bytes_of(order));
}

void Endpoint::enlist_as_reader() {
  if (std::ranges::count(station_.readers, this) == 0) station_.readers.push_back(this);
}

void Endpoint::serve_read(ByteView body) {
  const auto order = ByteReader(body).get<ReadOrder>();
  const auto memory = station_.regions.find(order.key, Access::kSource, peer_);
  if (!memory || order.size > memory->size()) return note(UCS_ERR_INVALID_ADDR);
  note(station_.worker.send_tagged(endpoint_, memory->first(order.size), order.tag));
}

void Endpoint::receive(const Header& header, ByteView body) {
  if (receiver_ == nullptr || header.sequence != delivered_) {
    early_[header.sequence] = {header.kind, Bytes(body.begin(), body.end())};
    return;
  }
  deliver(header.kind, body);
  deliver_those_due();
}

void Endpoint::deliver_those_due() {
  while (const auto due = early_.extract(delivered_)) deliver(due.mapped().kind, due.mapped().body);
}

void Endpoint::deliver(Header::Kind kind, ByteView body) {
  ++delivered_;
  if (kind == Header::Kind::kFrame) receiver_->on_frame(*this, body);
  if (kind == Header::Kind::kRead) serve_read(body);
}

bool Endpoint::finish_reads() {
  bool any_done = false;
  while (!reads_.empty()) {
    const Read read = reads_.front();
    const ucs_status_t status = station_.worker.outcome_of(read.request);
    if (status == UCS_INPROGRESS) break;
    reads_.pop_front();
    any_done = true;
    status == UCS_OK ? receiver_->on_read_done(read.token) : note(status);
  }
  if (!reads_.empty()) enlist_as_reader();
  return any_done;
}

bool Endpoint::report_fault() {
  if (fault_ == UCS_OK) return false;
  const std::string_view reason = fault();
  shut();
  if (receiver_ != nullptr) receiver_->on_broken(*this, reason);
  return true;
}

}  // namespace railmpi::transport::ucx
