// An operation bound to a datatype.
#pragma once

#include <cstdint>
#include <string_view>

#include "datatype/types/type.hpp"

namespace railmpi::datatype {

// clang-format off
enum class Operation : std::uint8_t {
  kSum, kProd, kMin, kMax, kBand, kBor, kBxor, kLand, kLor, kLxor, kMinloc, kMaxloc,
  kReplace, kNoOp,
};
// clang-format on

std::string_view name_of(Operation);

// A function of the program's. The ABI layer knows its signature, and supplies `invoke`.
struct UserFunction {
  // Sets inout[i] to in[i] op inout[i]. `count` fits an int.
  void (*invoke)(const UserFunction&, const void* in, void* inout, Count count) = nullptr;
  void (*function)() = nullptr;
  // The handle by which the program knows the datatype.
  std::uintptr_t type_handle = 0;
  bool commutative = false;
};

// Sets out[i] to left[i] op right[i] over `size` packed bytes, of any alignment. `out` may be
// either operand.
using Kernel = void (*)(const std::byte* left, const std::byte* right, std::byte* out,
                        std::size_t size);

// Cheap to make and to copy. The type must outlive it.
class Reduction {
 public:
  Reduction() = default;
  // Throws if the standard does not define the operation for the type.
  Reduction(Operation, const Type&);
  Reduction(const UserFunction&, const Type&);

  const Type& type() const { return *type_; }
  bool commutative() const { return user_.commutative; }
  bool predefined() const { return kernel_ != nullptr; }
  bool calls_program() const { return user_.invoke != nullptr; }
  // Packed data may be divided at multiples of this many bytes, which is never zero.
  std::size_t unit() const { return unit_; }

  // Works on packed data, as a Kernel does.
  [[gnu::always_inline]] void combine(const std::byte* left, const std::byte* right, std::byte* out,
                                      std::size_t size) const {
    if (kernel_ != nullptr) [[likely]] {
      kernel_(left, right, out, size);
    } else {
      combine_by_user(left, right, out, size);
    }
  }

  // Works on the program's arrays, as MPI_Reduce_local does.
  void apply(const void* in, void* inout, Count count) const;

 private:
  [[gnu::cold, gnu::noinline]] void look_up(Operation);
  void combine_by_user(const std::byte* left, const std::byte* right, std::byte* out,
                       std::size_t size) const;
  void call_user(const void* in, void* inout, Count count) const;

  const Type* type_ = nullptr;
  Kernel kernel_ = nullptr;
  std::size_t unit_ = 1;
  // It also tells whether a predefined operation commutes.
  UserFunction user_{.commutative = true};
};

}  // namespace railmpi::datatype
