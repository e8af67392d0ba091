// A call whose buffers may be array sections with gaps.
#pragma once

#include "abi/fortran/arguments.hpp"
#include "abi/fortran/descriptors.hpp"
#include "abi/section_use.hpp"

namespace railmpi::abi::fortran {

using Way = BufferRole::Way;
using Where = BufferRole::Where;
using Blocks = BufferRole::Blocks;

bool is_in_place(const Descriptor*);
bool is_no_op(int op);

// The caller takes each buffer, makes the call if all is ready, and always finishes.
class Sections {
 public:
  explicit Sections(const SectionCall&);
  Sections(const Sections&) = delete;

  // Returns the address to give to the call.
  void* take(const Descriptor*, const BufferRole&);
  // For Way::kTyped, which may redirect these two arguments.
  void* take(const Descriptor*, const BufferRole&, int*& count, int*& datatype);
  void* take(const Descriptor*, const BufferRole&, MPI_Count*& count, int*& datatype);

  bool ready() const { return code_ == MPI_SUCCESS; }
  // For the call's ierror.
  int* code() { return &code_; }
  // `request` is null if the call makes none.
  void finish(const int* request, int* ierror);

 private:
  template <typename Number>
  void* take_typed(const Descriptor*, const BufferRole&, Number*& count, int*& datatype);

  SectionCall call_;
  int code_ = MPI_SUCCESS;
  int taken_ = 0;
  SectionUse uses_[3];
};

}  // namespace railmpi::abi::fortran
