#include "abi/fortran/sections.hpp"

namespace railmpi::abi::fortran {

bool is_in_place(const Descriptor* array) { return buffer(array->base) == MPI_IN_PLACE; }

bool is_no_op(int op) { return op == to_int(MPI_NO_OP); }

Sections::Sections(const SectionCall& call) : call_(call) {}

void* Sections::take(const Descriptor* array, const BufferRole& role) {
  SectionUse& use = uses_[taken_++];
  read_section(array, use.section);
  if (use.section.contiguous() || !ready()) return array->base;
  use.call = &call_;
  use.role = role;
  use.address = array->base;
  code_ = PMPIX_Section_prepare(&use);
  return use.address;
}

template <typename Number>
void* Sections::take_typed(const Descriptor* array, const BufferRole& role, Number*& count,
                           int*& datatype) {
  static Number one = 1;
  void* address = take(array, role);
  if (SectionUse& use = uses_[taken_ - 1]; use.needs_finishing) {
    count = &one;
    datatype = &use.datatype;
  }
  return address;
}

void* Sections::take(const Descriptor* array, const BufferRole& role, int*& count, int*& datatype) {
  return take_typed(array, role, count, datatype);
}

void* Sections::take(const Descriptor* array, const BufferRole& role, MPI_Count*& count,
                     int*& datatype) {
  return take_typed(array, role, count, datatype);
}

void Sections::finish(const int* request, int* ierror) {
  const bool made = request != nullptr && ready();
  for (int i = 0; i < taken_; ++i) {
    if (!uses_[i].needs_finishing) continue;
    const int code =
        PMPIX_Section_finish(&uses_[i], made ? from_int<MPI_Request>(*request) : MPI_REQUEST_NULL);
    if (ready()) code_ = code;
  }
  fortran::finish(ierror, code_);
}

}  // namespace railmpi::abi::fortran
