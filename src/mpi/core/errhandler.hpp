// What happens when a call fails.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "mpi/core/attributes.hpp"
#include "mpi/core/object.hpp"

namespace railmpi::mpi {

// A function of the program's, for the errors of one kind of object.
struct ErrorCallback {
  HandleKind owner_kind{};
  // Returns the code for the call to return, since the function may change it.
  std::function<int(Handle owner, int code)> call;
};

class Errhandler final : public Object {
 public:
  static constexpr Species kSpecies{HandleKind::kErrhandler, ErrorClass::kErrhandler,
                                    "error handler"};

  enum class Action : std::uint8_t { kEndJob, kReturn, kCall };

  explicit Errhandler(Action action, ErrorCallback callback = {})
      : Object(kSpecies), action(action), callback(std::move(callback)) {}

  const Action action;
  const ErrorCallback callback;
};

// A communicator, window, file or session: what has an error handler.
class ErrorOwner : public Attributed {
 public:
  Ref<Errhandler> errhandler;

 protected:
  ErrorOwner(const Species& species, Errhandler& errhandler)
      : Attributed(species), errhandler(errhandler) {}
};

// An error whose code is settled. If it has an owner, that one's handler gets it rather than the
// handler of the call's argument.
struct Failure {
  int code;
  std::string cause;
  Ref<ErrorOwner> owner{};
};

// The exception that is being handled.
Failure current_failure();
[[noreturn]] void raise(Failure);
[[noreturn]] void raise(Ref<ErrorOwner>, ErrorClass, std::string cause);

// Passes the exception that is being handled to the error handler of `owner`, or to that for errors
// of no object, and returns the code for `call` to return.
int report_exception(std::string_view call, ErrorOwner* owner);

Ref<Errhandler> create_errhandler(ErrorCallback);
void set_errhandler(ErrorOwner&, Errhandler&);
Ref<Errhandler> get_errhandler(const ErrorOwner&);
void call_errhandler(ErrorOwner&, int code);
void errhandler_free(Errhandler&);

}  // namespace railmpi::mpi
