// Operations that outlast the call that starts them.
#pragma once

#include <memory>
#include <vector>

#include "engine/progress/waits.hpp"
#include "mpi/comm/comm.hpp"
#include "mpi/datatype/datatypes.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::mpi {

struct Request;

// What stands behind a request that is more than one send or receive.
class Activity : NonCopyable {
 public:
  virtual ~Activity() = default;

  virtual void start() = 0;
  virtual bool done() = 0;
  // What it waits for, for `railmpi status`.
  virtual engine::Want want() const { return {}; }
  // Called when the program learns that it is done, before status(). Throws if it failed. The
  // request is about to be freed or made inactive, unless the program only `watches`.
  virtual void conclude(bool /*watches*/) {}
  virtual Status status() const = 0;
  virtual void cancel() = 0;
  // Called in place of cancel() if it is done already.
  virtual void cancel_too_late() {}
  // Called when the program frees its request, which may be active.
  virtual void free(Request&);
};

struct Request {
  // The first two are requests that are complete from birth. All operations of such a kind share
  // one.
  enum class Kind : std::uint8_t { kSent, kFromNobody, kSend, kReceive, kActivity };

  bool shared() const { return kind <= Kind::kFromNobody; }
  bool done() const { return kind == Kind::kActivity ? activity->done() : transfer.done(); }
  engine::Want want() const {
    return kind == Kind::kActivity ? activity->want() : engine::Want::of(transfer);
  }
  [[gnu::always_inline]] Status status() const {
    switch (kind) {
      case Kind::kReceive: return Status::of_cancellable_receive(transfer);
      case Kind::kFromNobody: return Status::from_nobody();
      case Kind::kActivity: return activity->status();
      default: return Status::of_send(transfer);
    }
  }

  // Zero unless the program holds it.
  Handle handle = 0;
  Kind kind = Kind::kSent;
  bool persistent = false;
  bool active = true;
  engine::Request transfer;
  // Whose handler gets its errors. It is kept alive, and may be empty.
  Ref<ErrorOwner> owner;
  Ref<Datatype> datatype;
  std::unique_ptr<Activity> activity;

  Handle next_handle = 0;
  Request* next_spare = nullptr;
};

// Requests are made in batches and reused, so that starting an operation allocates nothing.
class RequestPool {
 public:
  static constexpr Species kSpecies{HandleKind::kRequest, ErrorClass::kRequest, "request"};

  // Makes the shared requests.
  RequestPool();
  Request& shared(Request::Kind kind) { return *slots_[static_cast<std::size_t>(kind)]; }

  Request* find(std::uintptr_t handle) const {
    Request& request = *slots_[handle & mask_];
    return request.handle == handle ? &request : nullptr;
  }

  [[gnu::always_inline]] Request& take(Request::Kind kind, ErrorOwner* owner) {
    if (spare_ == nullptr) [[unlikely]] {
      replenish();
    }
    Request& request = *std::exchange(spare_, spare_->next_spare);
    request.handle = request.next_handle;
    request.kind = kind;
    if (owner != nullptr) request.owner.attach(*owner);
    return request;
  }

  // For a request that is done or inactive.
  [[gnu::always_inline]] void give_back(Request& request) {
    RAILMPI_ASSERT(request.transfer.done() && !request.shared());
    request.handle = 0;
    request.next_handle = next_generation(request.next_handle);
    request.owner = {};
    if (request.datatype || request.activity) [[unlikely]] {
      let_go_of_extras(request);
    }
    request.next_spare = std::exchange(spare_, &request);
  }

  // For one that the program frees while it runs: it comes back when it is done.
  static void abandon(Request&);

 private:
  void replenish();
  void grow(std::size_t count);
  static void let_go_of_extras(Request&);

  // A power of two of them. The first is shared, so a handle of zero matches none.
  std::vector<Request*> slots_;
  std::uintptr_t mask_ = 0;
  Request* spare_ = nullptr;
  std::vector<std::unique_ptr<Request[]>> batches_;
};

// A request that start() sets going, each time.
Request& persistent_request(ErrorOwner*, std::unique_ptr<Activity>);
// A request that is started at once, and runs once.
Request& started_request(ErrorOwner*, std::unique_ptr<Activity>);

void require_startable(Request&);
void start(Request&);
void cancel(Request&);
void request_free(Request&);

}  // namespace railmpi::mpi
