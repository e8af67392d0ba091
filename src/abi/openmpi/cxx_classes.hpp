// Open MPI's C++ classes, as far as libmpi_cxx must know them. Nearly all of their methods are
// inline, so a program that includes Open MPI's mpi.h has its own copy of them and of the vtables.
#pragma once

#pragma GCC visibility push(default)
#include <mpi.h>

// NOLINTBEGIN(readability-identifier-naming): a foreign ABI

// Each class, with the length of its name. A vtable is null if the program does not export it.
// clang-format off
#define RAILMPI_EACH_CXX_CLASS(X) \
  X(8, Cartcomm) X(9, Comm_Null) X(8, Datatype) X(10, Errhandler) X(4, File) X(9, Graphcomm) \
  X(5, Group) X(4, Info) X(9, Intercomm) X(9, Intracomm) X(2, Op) X(7, Request) X(6, Status) \
  X(3, Win)
// clang-format on
#define RAILMPI_DECLARE_VTABLE(length, name) \
  [[gnu::weak]] extern const void* const k##name##Vtable[] asm("_ZTVN3MPI" #length #name "E");
RAILMPI_EACH_CXX_CLASS(RAILMPI_DECLARE_VTABLE)

namespace railmpi::abi {

// Each of its entries ends the job, and says why.
[[gnu::visibility("hidden")]] const void* missing_vtable();

// The layout of every class. Like them it is not trivial, and so is returned in memory.
template <typename Value>
struct CxxObject {
  // An object points past the first two words of its vtable.
  CxxObject(const void* const* table, Value value)
      : vtable(table != nullptr ? table + 2 : missing_vtable()), value(value) {}
  CxxObject(const CxxObject& other) : vtable(other.vtable), value(other.value) {}  // NOLINT

  const void* vtable;
  Value value;
};

}  // namespace railmpi::abi

namespace MPI {

struct Errhandler {
  railmpi::abi::CxxObject<MPI_Errhandler> object;
};

struct Status {
  railmpi::abi::CxxObject<MPI_Status> object;
};

struct Comm_Null {
  railmpi::abi::CxxObject<MPI_Comm> object;
};

struct Comm {
  Comm();
  explicit Comm(const Comm_Null&);
  static Errhandler Create_errhandler(void (*)(Comm&, int*, ...));
  static int do_create_keyval(MPI_Comm_copy_attr_function*, MPI_Comm_delete_attr_function*,
                              int (*)(const Comm&, int, void*, void*, void*, bool&),
                              int (*)(Comm&, int, void*, void*), void* state, int& keyval);

  railmpi::abi::CxxObject<MPI_Comm> object;
};

struct Datatype {
  void Free();
  static int do_create_keyval(MPI_Type_copy_attr_function*, MPI_Type_delete_attr_function*,
                              int (*)(const Datatype&, int, void*, const void*, void*, bool&),
                              int (*)(Datatype&, int, void*, void*), void* state, int& keyval);

  railmpi::abi::CxxObject<MPI_Datatype> object;
};

struct Win {
  void Free();
  static Errhandler Create_errhandler(void (*)(Win&, int*, ...));
  static int do_create_keyval(MPI_Win_copy_attr_function*, MPI_Win_delete_attr_function*,
                              int (*)(const Win&, int, void*, void*, void*, bool&),
                              int (*)(Win&, int, void*, void*), void* state, int& keyval);

  railmpi::abi::CxxObject<MPI_Win> object;
};

struct File {
  void Close();
  static Errhandler Create_errhandler(void (*)(File&, int*, ...));

  railmpi::abi::CxxObject<MPI_File> object;
};

class Exception {
 public:
  explicit Exception(int code);
  Exception(const Exception&) = delete;
  ~Exception() { delete[] text_; }

 private:
  int code_;
  char* text_;
  int class_ = MPI_ERR_UNKNOWN;
};

// MPI::Init calls it.
void InitializeIntercepts();
extern Errhandler ERRORS_THROW_EXCEPTIONS;

}  // namespace MPI

// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
