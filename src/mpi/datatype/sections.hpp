// Data in a Fortran array section that is not contiguous. Most calls get a datatype that describes
// it where it is. Those that need their elements evenly spaced get a copy.
#pragma once

#include <memory>

#include "datatype/types/section.hpp"
#include "mpi/datatype/datatypes.hpp"

namespace railmpi::mpi {

struct Request;

using datatype::ArraySection;

// One element of it is all the data, which lie within the section.
Ref<Datatype> datatype_in_section(const ArraySection&, Count count, Datatype&);

// The section as MPI imagines it. Only the bytes that `plain` picks out are ever copied, so the
// program may use the others meanwhile.
class SectionCopy : NonCopyable {
 public:
  // `placed` is one element of `plain`, in the section at `base`.
  SectionCopy(void* base, TypePtr placed, TypePtr plain, bool is_output);

  void* address() const { return bytes_.get(); }
  void fetch() const;
  // Does nothing for an input.
  void store() const;

 private:
  void* base_;
  TypePtr placed_;
  TypePtr plain_;
  bool is_output_;
  std::unique_ptr<std::byte[]> bytes_;
};

// The collective then fetches it at each later start, and stores it at each completion.
void attach_copy(Request&, std::unique_ptr<SectionCopy>);

}  // namespace railmpi::mpi
