#include "mpi/p2p/generalized.hpp"

#include "mpi/core/error_codes.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

// Takes a copy of the callback: it may complete its own request, and so let another thread free it.
template <typename Callback, typename... Args>
int call_back(Callback callback, Args&&... args) {  // NOLINT(performance-unnecessary-value-param)
  const Unlocked unlocked;
  return callback(std::forward<Args>(args)...);
}

void check_returned(int code, std::string_view callback) {
  if (code == 0) return;
  throw CodedError(
      code, fmt::format("the {} callback of a generalized request returned {}", callback, code));
}

class Generalized final : public Activity {
 public:
  explicit Generalized(RequestCallbacks callbacks) : callbacks_(std::move(callbacks)) {}

  void start() override {}
  bool done() override { return complete_; }
  Status status() const override { return status_; }
  void cancel() override {
    check_returned(call_back(callbacks_.cancel, bool{complete_}), "cancel");
  }
  void cancel_too_late() override { cancel(); }

  void conclude(bool watches) override {
    const int query_code = call_back(callbacks_.query, status_);
    if (!watches) check_returned(call_back(callbacks_.free), "free");
    check_returned(query_code, "query");
  }

  // The program still needs its handle, to complete it by.
  void free(Request& request) override {
    if (std::exchange(freed_, true)) {
      fail(ErrorClass::kRequest, "request {:#x} was already freed", request.handle);
    }
    if (complete_) end(request);
  }

  void complete(Request& request) {
    if (std::exchange(complete_, true)) {
      fail(ErrorClass::kRequest, "request {:#x} is already complete", request.handle);
    }
    if (freed_) end(request);
  }

 private:
  // Destroys this.
  void end(Request& request) {
    std::function<int()> free_state = std::move(callbacks_.free);
    instance->requests.give_back(request);
    check_returned(call_back(std::move(free_state)), "free");
  }

  RequestCallbacks callbacks_;
  Status status_;
  bool complete_ = false;
  bool freed_ = false;
};

}  // namespace

Request& grequest_start(RequestCallbacks callbacks) {
  return started_request(nullptr, std::make_unique<Generalized>(std::move(callbacks)));
}

void grequest_complete(Request& request) {
  auto* generalized = dynamic_cast<Generalized*>(request.activity.get());
  if (generalized == nullptr) {
    fail(ErrorClass::kRequest, "request {:#x} is not a generalized request", request.handle);
  }
  generalized->complete(request);
}

}  // namespace railmpi::mpi
