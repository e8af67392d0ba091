#include "mpi/coll/op.hpp"

#include "mpi/core/dialect.hpp"

namespace railmpi::mpi {
namespace {

using datatype::Operation;
using datatype::UserFunction;

bool only_for_windows(Operation operation) {
  return operation == Operation::kReplace || operation == Operation::kNoOp;
}

}  // namespace

void Op::bind(const Datatype& datatype) const {
  if (const auto* operation = std::get_if<Operation>(&function)) {
    if (only_for_windows(*operation)) {
      fail(ErrorClass::kOp, "{} is only for one-sided calls", datatype::name_of(*operation));
    }
    last_ = {*operation, *datatype.type};
  } else {
    UserFunction user = std::get<UserFunction>(function);
    user.type_handle = datatype.handle();
    last_ = {user, *datatype.type};
  }
  last_predefined_ = datatype.predefined() ? &datatype : nullptr;
}

Ref<Op> op_create(UserFunction function, bool commutative) {
  function.commutative = commutative;
  return make<Op>(function);
}

bool op_commutative(const Op& op) {
  if (const auto* user = std::get_if<UserFunction>(&op.function)) return user->commutative;
  return !only_for_windows(std::get<Operation>(op.function));
}

void op_free(Op& op) {
  if (const auto* operation = std::get_if<Operation>(&op.function)) {
    fail(ErrorClass::kOp, "{} is predefined, and cannot be freed", datatype::name_of(*operation));
  }
  op.take_back();
}

void reduce_local(const void* in, void* inout, Count count, Datatype& datatype, const Op& op) {
  check_address("inbuf", in, count, *datatype.type);
  check_address("inoutbuf", inout, count, *datatype.type);
  if (in == inout && count != 0 && datatype.type->size() != 0 && !dialect().is_lenient) {
    fail(ErrorClass::kBuffer, "inbuf and inoutbuf are the same memory");
  }
  const HeldHandle held = op.hold_handle_of(datatype);
  op.on(datatype).apply(in, inout, count);
}

}  // namespace railmpi::mpi
