// Open MPI's C++ classes: their constants, their vtables and their callbacks.
#include <mpi.h>

#include <cstdio>

#ifdef OPEN_MPI
namespace {

void add(const void* in, void* inout, int length, const MPI::Datatype& type) {
  for (int i = 0; type == MPI::INT && i < length; ++i) {
    static_cast<int*>(inout)[i] += static_cast<const int*>(in)[i] * type.Get_size() / 4;
  }
}

void show_error(MPI::Comm& comm, int* code, ...) {
  std::printf("handled %d of %d\n", *code == MPI::ERR_RANK, comm.Get_size());
}

int show_deletion(MPI::Comm& comm, int /*key*/, void* value, void* /*state*/) {
  std::printf("deleted %s of %d\n", static_cast<char*>(value), comm.Get_size());
  return MPI::SUCCESS;
}

void tour(MPI::Intracomm& world) {
  MPI::Op op;
  op.Init(add, true);
  int sum = 20;
  world.Allreduce(MPI::IN_PLACE, &sum, 1, MPI::INT, op);
  MPI::Datatype pair = MPI::DOUBLE.Create_contiguous(2);
  const int size = pair.Get_size();
  pair.Free();
  if (world.Get_rank() != 0) return;
  std::printf("sum %d, size %d, freed %d\n", sum, size, pair == MPI::DATATYPE_NULL);

  MPI::Intracomm self = MPI::COMM_SELF.Dup();
  self.Set_attr(MPI::Comm::Create_keyval(MPI::Comm::DUP_FN, show_deletion, nullptr), "tag");
  self.Dup().Free();
  self.Set_errhandler(MPI::Comm::Create_errhandler(show_error));
  self.Send(&sum, 1, MPI::INT, 5, 0);
  self.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  try {
    self.Send(&sum, 1, MPI::INT, 0, -5);
  } catch (const MPI::Exception& error) {
    std::printf("caught %d\n", error.Get_error_class() == MPI::ERR_TAG);
  }
}

}  // namespace

int main() {
  MPI::Init();
  tour(MPI::COMM_WORLD);
  MPI::Finalize();
}
#endif
