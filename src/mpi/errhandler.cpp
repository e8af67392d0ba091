#include "mpi/errhandler.hpp"

#include <new>

#include "mpi/comm.hpp"
#include "mpi/error_codes.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi {
namespace {

struct Failure {
  int code;
  std::string cause;
  Ref<Comm> comm{};
};

Failure current_failure() {
  try {
    throw;
  } catch (const CommError& error) {
    return {code_of(error.error_class()), error.what(), error.comm};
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

// MPI 4.0 moved the errors of no communicator from MPI_COMM_WORLD to MPI_COMM_SELF. Programs
// written for either rule set only the handler that their rule names.
constinit bool self_has_own_handler = false;

Comm* default_comm() {
  return find<Comm>(self_has_own_handler ? dialect().comm_self : dialect().comm_world);
}

void invoke(Comm* comm, std::string_view call, int code, std::string_view cause) {
  if (comm == nullptr || comm->errhandler->action == Errhandler::Action::kEndJob) {
    end_job(1, fmt::format("{}: {} ({})", call, cause, name_of_code(code)));
  }
  // The callback may free the communicator, or replace itself.
  const Ref<Errhandler> handler = comm->errhandler;
  if (handler->action == Errhandler::Action::kCall) handler->callback(comm->handle(), code);
}

}  // namespace

int report_exception(std::string_view call, Comm* comm) {
  const Failure failure = current_failure();
  if (failure.comm) comm = failure.comm.get();
  remember_detail(failure.code, fmt::format("{}{}: {}", call, on_this_rank(), failure.cause));
  invoke(comm != nullptr ? comm : default_comm(), call, failure.code, failure.cause);
  return failure.code;
}

Ref<Errhandler> comm_create_errhandler(ErrorCallback callback) {
  return make<Errhandler>(Errhandler::Action::kCall, std::move(callback));
}

void comm_set_errhandler(Comm& comm, Errhandler& handler) {
  comm.errhandler = Ref(handler);
  if (comm.handle() == dialect().comm_self) self_has_own_handler = true;
}

Ref<Errhandler> comm_get_errhandler(const Comm& comm) { return comm.errhandler; }

void comm_call_errhandler(Comm& comm, int code) {
  invoke(&comm, "MPI_Comm_call_errhandler", code, "the program raised an error");
}

void errhandler_free(Errhandler& handler) { handler.take_back(); }

}  // namespace railmpi::mpi
