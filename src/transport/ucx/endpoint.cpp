#include "transport/ucx/endpoint.hpp"

#include <utility>

#include "base/assert.hpp"
#include "base/debug_log.hpp"

namespace railmpi::transport::ucx {
namespace {

// UCX would queue any number for a peer that does not read.
constexpr std::size_t kMostQueuedSends = 128;

}  // namespace

Endpoint::~Endpoint() {
  close();
  if (linked()) unlink();
}

void Endpoint::open(ByteView address) {
  RAILMPI_ASSERT(state_ == State::kIdle);
  state_ = State::kGreeting;
  endpoint_ = shared_.worker.connect(address, fault_);
  if (endpoint_ != nullptr) label_ = shared_.worker.describe(endpoint_);
}

void Endpoint::greet() {
  const bootstrap::Job& job = shared_.setup.job;
  Hello hello{job.self, nonce_, peer_nonce_.value_or(Nonce{})};
  hello.proof = hello.proof_for(peer_, shared_.address, shared_.setup.secret_for(peer_));
  send_copy(kHelloTag, ByteWriter().put(hello).put_raw(shared_.address).view());
}

void Endpoint::on_hello(const Hello& hello, ByteView address) {
  if (state_ == State::kIdle) open(address);
  if (state_ != State::kGreeting) return;
  const bool has_heard_us = hello.echo == nonce_;
  if (!peer_nonce_) {
    const bootstrap::Job& job = shared_.setup.job;
    peer_nonce_ = hello.nonce;
    token_ = token_of(shared_.setup.secret_for(peer_), job.self, peer_, nonce_, hello.nonce);
    peer_token_ = token_of(shared_.setup.secret_for(peer_), peer_, job.self, hello.nonce, nonce_);
    shared_.by_token[peer_token_] = this;
    if (!has_heard_us) greet();
  }
  if (!has_heard_us) return;
  send_copy(token_ | kConfirm, {});
  establish();
}

void Endpoint::establish() {
  RAILMPI_LOG(kPeers, "connected to rank {} by UCX's {} on {}", peer_.rank, label_.kind,
              label_.device);
  state_ = State::kConnected;
  shared_.setup.on_contact(peer_);
}

void Endpoint::on_message(Kind kind, ByteView message) {
  if (state_ == State::kGreeting) establish();
  if (state_ != State::kConnected) return;
  if (kind == kFrame) shared_.setup.sink->on_frame(peer_, message);
  if (kind == kReadRequest) serve(ByteReader(message).get<ReadRequest>());
}

void Endpoint::on_lost_message(ucs_status_t status) {
  note(status);
  shared_.by_token.erase(peer_token_);
}

std::byte* Endpoint::reserve(std::size_t size) {
  if (state_ == State::kIdle) {
    open(address_);
    greet();
  }
  if (state_ != State::kConnected || !works() || sends_.size() >= kMostQueuedSends) return nullptr;
  return shared_.worker.add_to(sends_).make_room(size);
}

void Endpoint::commit(std::size_t size) {
  RAILMPI_ASSERT(!sends_.empty() && size <= sends_.back().size);
  start_send(token_ | kFrame, sends_.back().contents().first(size));
}

void Endpoint::send_copy(Tag tag, ByteView message) {
  if (!works()) return;
  Transfer& transfer = shared_.worker.add_to(sends_);
  copy_bytes(transfer.make_room(message.size()), message.data(), message.size());
  start_send(tag, transfer.contents());
}

void Endpoint::start_send(Tag tag, ByteView message) {
  shared_.worker.send(sends_.back(), endpoint_, tag, message);
  if (shared_.worker.status_of(sends_.back()) == UCS_OK) {
    shared_.worker.recycle(sends_, std::prev(sends_.end()));
  } else if (!linked()) {
    shared_.busy.push_back(*this);
  }
}

std::unique_ptr<Region> Endpoint::expose(MutableBytes memory, Access access) {
  return shared_.regions.expose(memory, access, peer_);
}

void Endpoint::read(RemoteKey source, MutableBytes into, Region& /*target*/, std::uint64_t token) {
  if (!works()) return;
  RAILMPI_ASSERT(state_ == State::kConnected);
  Transfer& reply = shared_.worker.add_to(reads_);
  reply.token = token;
  shared_.worker.receive(reply, peer_token_ | kReadReply, into);
  if (!linked()) shared_.busy.push_back(*this);
  send_copy(token_ | kReadRequest, bytes_of(ReadRequest{source.key, into.size()}));
}

void Endpoint::serve(const ReadRequest& request) {
  const auto memory = shared_.regions.find(request.key, Access::kSource, peer_);
  if (!memory || request.size > memory->size()) note(UCS_ERR_INVALID_ADDR);
  if (!memory || !works()) return;
  shared_.worker.add_to(sends_);
  start_send(token_ | kReadReply, memory->first(request.size));
}

bool Endpoint::finish_transfers() {
  bool any_ended = false;
  for (Transfers* list : {&sends_, &reads_}) {
    while (!list->empty()) {
      const ucs_status_t status = shared_.worker.status_of(list->front());
      if (status == UCS_INPROGRESS) break;
      const std::uint64_t token = list->front().token;
      shared_.worker.recycle(*list, list->begin());
      any_ended = true;
      note(status);
      if (list == &reads_ && status == UCS_OK) shared_.setup.sink->on_read_done(peer_, token);
    }
  }
  if (sends_.empty() && reads_.empty()) unlink();
  return any_ended;
}

void Endpoint::note(ucs_status_t status) {
  if (fault_ == UCS_OK) fault_ = status;
}

void Endpoint::report_fault() {
  if (state_ == State::kClosed || fault_ == UCS_OK) return;
  const std::string reason = fmt::format("UCX reports: {}", shared_.worker.explain(fault_));
  close();
  shared_.setup.on_failed(peer_, reason);
}

void Endpoint::close() {
  state_ = State::kClosed;
  if (peer_nonce_) shared_.by_token.erase(peer_token_);
  if (endpoint_ != nullptr) shared_.worker.disconnect(std::exchange(endpoint_, nullptr));
  shared_.worker.abandon(sends_);
  shared_.worker.abandon(reads_);
}

}  // namespace railmpi::transport::ucx
