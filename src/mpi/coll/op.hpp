#pragma once

#include <variant>

#include "datatype/reduce/reduction.hpp"
#include "mpi/core/held_handle.hpp"
#include "mpi/datatype/datatypes.hpp"

namespace railmpi::mpi {

class Op final : public Object {
 public:
  static constexpr Species kSpecies{HandleKind::kOp, ErrorClass::kOp, "operation"};

  using Function = std::variant<datatype::Operation, datatype::UserFunction>;

  explicit Op(const Function& function) : Object(kSpecies), function(function) {}

  // Throws unless the operation can reduce this datatype.
  [[gnu::always_inline]] datatype::Reduction on(const Datatype& datatype) const {
    if (&datatype != last_predefined_) [[unlikely]] {
      bind(datatype);
    }
    return last_;
  }
  // What a reduction must hold while it lasts, since a function of the program's is given the
  // handle.
  HeldHandle hold_handle_of(Datatype& datatype) const {
    return predefined() ? HeldHandle() : HeldHandle(datatype);
  }

  const Function function;

 private:
  void bind(const Datatype&) const;

  // Most programs give an operation the same datatype again and again. Another than a predefined
  // one could be freed, and its address be used again.
  mutable const Datatype* last_predefined_ = nullptr;
  mutable datatype::Reduction last_;
};

Ref<Op> op_create(datatype::UserFunction, bool commutative);
bool op_commutative(const Op&);
void op_free(Op&);
void reduce_local(const void* in, void* inout, Count count, Datatype&, const Op&);

}  // namespace railmpi::mpi
