// What happens when a call fails.
#pragma once

#include <functional>
#include <string_view>

#include "mpi/object.hpp"

namespace railmpi::mpi {

class Comm;

using ErrorCallback = std::function<void(Handle owner, int code)>;

class Errhandler final : public Object {
 public:
  static constexpr Species kSpecies{HandleKind::kErrhandler, ErrorClass::kErrhandler,
                                    "error handler"};
  static inline constinit Lasting<Registry> registry;

  enum class Action : std::uint8_t { kEndJob, kReturn, kCall };

  explicit Errhandler(Action action, ErrorCallback callback = {})
      : Object(kSpecies, *registry), action(action), callback(std::move(callback)) {}

  const Action action;
  const ErrorCallback callback;
};

// Passes the exception that is being handled to the error handler of `comm`, or to that for errors
// of no communicator, and returns the code for `call` to return.
int report_exception(std::string_view call, Comm* comm);

Ref<Errhandler> comm_create_errhandler(ErrorCallback);
void comm_set_errhandler(Comm&, Errhandler&);
Ref<Errhandler> comm_get_errhandler(const Comm&);
void comm_call_errhandler(Comm&, int code);
void errhandler_free(Errhandler&);

}  // namespace railmpi::mpi
