#include "mpi/activities.hpp"

#include "mpi/point_to_point.hpp"

namespace railmpi::mpi {
namespace {

// The arguments of one send or receive. Its request keeps the communicator alive.
class Transfer : public Activity {
 public:
  Transfer(const Data& data, int rank, int tag, Comm& comm)
      : buffer_(data.buffer), datatype_(data.keep()), rank_(rank), tag_(tag), comm_(comm) {}

  bool done() final { return request_.done(); }
  engine::Want want() const final { return engine::Want::of(request_); }
  void cancel() final {
    if (!done()) runtime->engine->cancel(request_);
  }

 protected:
  Buffer buffer_;
  Ref<Datatype> datatype_;
  int rank_;
  int tag_;
  Comm& comm_;
  engine::Request request_;
};

class Send final : public Transfer {
 public:
  Send(const Data& data, int dest, int tag, Comm& comm, engine::SendMode mode)
      : Transfer(data, dest, tag, comm), mode_(mode) {}

  void start() override {
    if (rank_ == kProcNull) return;
    runtime->engine->send(request_, comm_.peer(rank_), comm_.outgoing(tag_), buffer_, mode_);
  }
  Status status() const override { return Status::of_send(request_); }

 private:
  engine::SendMode mode_;
};

class BufferedSend final : public Transfer {
 public:
  using Transfer::Transfer;

  void start() override { bsend({buffer_}, rank_, tag_, comm_); }
  Status status() const override { return {}; }
};

class Receive final : public Transfer {
 public:
  using Transfer::Transfer;

  void start() override {
    if (rank_ == kProcNull) return;
    runtime->engine->receive(request_, comm_.incoming(rank_, tag_), buffer_);
  }
  Status status() const override {
    return rank_ == kProcNull ? Status::from_nobody() : Status::of_cancellable_receive(request_);
  }
};

class Exchange final : public Activity {
 public:
  // If `replaces`, the two buffers are one.
  Exchange(const Data& out, int dest, int send_tag, const Data& in, int source, int receive_tag,
           Comm& comm, bool replaces)
      : copy_(replaces ? packed_copy(out.buffer) : Bytes()),
        send_(replaces ? Data{Buffer::of(copy_)} : out, dest, send_tag, comm,
              engine::SendMode::kStandard),
        receive_(in, source, receive_tag, comm) {}

  void start() override {
    receive_.start();
    send_.start();
  }
  bool done() override { return send_.done() && receive_.done(); }
  engine::Want want() const override {
    const engine::Want incoming = receive_.want();
    return incoming.kind == engine::Want::Kind::kUnknown ? send_.want() : incoming;
  }
  Status status() const override { return receive_.status(); }
  // Half of an exchange cannot be reported as cancelled, so it always runs to its end.
  void cancel() override {}

 private:
  Bytes copy_;
  Send send_;
  Receive receive_;
};

}  // namespace

Request& send_init(const Data& data, int dest, int tag, Comm& comm) {
  return persistent_request(
      &comm, std::make_unique<Send>(data, dest, tag, comm, engine::SendMode::kStandard));
}

Request& ssend_init(const Data& data, int dest, int tag, Comm& comm) {
  return persistent_request(
      &comm, std::make_unique<Send>(data, dest, tag, comm, engine::SendMode::kSynchronous));
}

Request& bsend_init(const Data& data, int dest, int tag, Comm& comm) {
  return persistent_request(&comm, std::make_unique<BufferedSend>(data, dest, tag, comm));
}

Request& recv_init(const Data& data, int source, int tag, Comm& comm) {
  return persistent_request(&comm, std::make_unique<Receive>(data, source, tag, comm));
}

Request& isendrecv(const Data& out, int dest, int send_tag, const Data& in, int source,
                   int receive_tag, Comm& comm) {
  return started_request(
      &comm, std::make_unique<Exchange>(out, dest, send_tag, in, source, receive_tag, comm, false));
}

Request& isendrecv_replace(const Data& data, int dest, int send_tag, int source, int receive_tag,
                           Comm& comm) {
  return started_request(&comm, std::make_unique<Exchange>(data, dest, send_tag, data, source,
                                                           receive_tag, comm, true));
}

}  // namespace railmpi::mpi
