#include "mpi/core/errhandler.hpp"

#include <new>

#include "mpi/comm/comm.hpp"
#include "mpi/core/error_codes.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

struct Raised : Error {
  explicit Raised(Failure failure)
      : Error(ErrorClass::kOther, failure.cause), failure(std::move(failure)) {}

  Failure failure;
};

Comm* default_comm() {
  return find<Comm>(instance->self_has_own_handler ? dialect().comm_self : dialect().comm_world);
}

int invoke(ErrorOwner* owner, std::string_view call, int code, std::string_view cause) {
  if (owner == nullptr || owner->errhandler->action == Errhandler::Action::kEndJob) {
    end_job(1, fmt::format("{}: {} ({})", call, cause, name_of_code(code)));
  }
  // The callback may free the owner, or replace itself.
  const Ref<Errhandler> handler = owner->errhandler;
  if (handler->action != Errhandler::Action::kCall) return code;
  const Handle handle = owner->handle();
  const Unlocked unlocked;
  return handler->callback.call(handle, code);
}

}  // namespace

Failure current_failure() {
  try {
    throw;
  } catch (const Raised& error) {
    return error.failure;
  } catch (const CodedError& error) {
    return {error.code, error.what()};
  } catch (const Error& error) {
    return {code_of(error.error_class()), error.what()};
  } catch (const std::bad_alloc&) {
    return {code_of(ErrorClass::kNoMem), "out of memory"};
  } catch (const std::exception& error) {
    return {code_of(ErrorClass::kOther), error.what()};
  }
  // Anything else goes on its way: the unwinding of a cancelled thread, or what a callback threw.
}

void raise(Failure failure) { throw Raised(std::move(failure)); }

void raise(Ref<ErrorOwner> owner, ErrorClass error_class, std::string cause) {
  raise({code_of(error_class), std::move(cause), std::move(owner)});
}

int report_exception(std::string_view call, ErrorOwner* owner) {
  const Failure failure = current_failure();
  if (failure.owner) owner = failure.owner.get();
  remember_detail(failure.code, fmt::format("{}{}: {}", call, on_this_rank(), failure.cause));
  return invoke(owner != nullptr ? owner : default_comm(), call, failure.code, failure.cause);
}

Ref<Errhandler> create_errhandler(ErrorCallback callback) {
  return make<Errhandler>(Errhandler::Action::kCall, std::move(callback));
}

void set_errhandler(ErrorOwner& owner, Errhandler& handler) {
  if (handler.action == Errhandler::Action::kCall && handler.callback.owner_kind != owner.kind()) {
    fail(ErrorClass::kErrhandler, "error handler {:#x} was made for another kind of object",
         handler.handle());
  }
  owner.errhandler = Ref(handler);
  if (&owner == find<Comm>(dialect().comm_self)) instance->self_has_own_handler = true;
}

Ref<Errhandler> get_errhandler(const ErrorOwner& owner) { return owner.errhandler; }

void call_errhandler(ErrorOwner& owner, int code) {
  invoke(&owner, "a call of the error handler", code, "the program raised an error");
}

void errhandler_free(Errhandler& handler) { handler.take_back(); }

}  // namespace railmpi::mpi
