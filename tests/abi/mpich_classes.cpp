// MPICH's C++ classes. It prints what it finds, to be compared with a run on MPICH itself.
#include <mpi.h>

#include <cstdio>

#ifdef MPICH_HAS_C2F
#define SHOW(value) std::printf("%s = %ld\n", #value, static_cast<long>(value))
#define SHOW_THROWN(call)                                      \
  try {                                                        \
    call;                                                      \
    std::puts(#call " returned");                              \
  } catch (MPI::Exception & error) {                           \
    std::printf(#call " threw %d\n", error.Get_error_class()); \
  }

namespace {

// The compiler must go through the vtable.
template <typename T>
T& unknown(T& object) {
  T* volatile pointer = &object;
  return *pointer;
}

void messages(MPI::Comm& comm) {
  const int sent[] = {1, 2, 3, 4};
  int got[4] = {};
  MPI::Status status;
  MPI::Request request = comm.Isend(sent, 3, MPI::INT, 0, 7);
  comm.Probe(MPI::ANY_SOURCE, MPI::ANY_TAG);
  SHOW(comm.Iprobe(0, 7, status) + 10 * comm.Iprobe(0, 8));
  comm.Recv(got, 4, MPI::INT, 0, 7, status);
  request.Wait();
  SHOW(got[2] + 10 * status.Get_count(MPI::INT) + 100 * status.Get_tag());
  MPI::Prequest again = comm.Recv_init(got, 1, MPI::INT, 0, 2);
  again.Start();
  comm.Ssend(&sent[3], 1, MPI::INT, 0, 2);
  again.Wait(status);
  SHOW(got[0]);
  const int one = 1, offset = 4;
  comm.Alltoallw(sent, &one, &offset, &MPI::INT, got, &one, &offset, &MPI::INT);
  SHOW(got[1]);
}

void types(MPI::Comm& comm) {
  MPI::Datatype strided = unknown(MPI::INT).Create_vector(2, 1, 3), inner;
  strided.Commit();
  int numbers[] = {5, 6, 7, 8}, contents[3], position = 0, length = 0;
  char packed[64], name[MPI_MAX_OBJECT_NAME];
  unknown(strided).Get_contents(3, 0, 1, contents, nullptr, &inner);
  SHOW(contents[2] + 10 * (inner == MPI::INT));
  strided.Pack(numbers, 1, packed, sizeof packed, position, comm);
  position = 0;
  MPI::INT.Unpack(packed, sizeof packed, numbers, 2, position, comm);
  SHOW(numbers[1] + 10 * position);
  unknown(MPI::BOOL).Get_name(name, length);
  std::puts(name);

  MPI::Op op;
  op.Init(
      [](const void* in, void* inout, int count, const MPI::Datatype& type) {
        *static_cast<int*>(inout) = *static_cast<const int*>(in) * count * type.Get_size();
      },
      false);
  op.Reduce_local(&numbers[0], &numbers[2], 2, MPI::INT);
  SHOW(numbers[2] + 1000 * op.Is_commutative());
}

void shapes(MPI::Intracomm& comm) {
  int sizes[] = {1, 1}, place[2], key = 0;
  bool periodic[] = {false, true}, found[2];
  MPI::Cartcomm grid = comm.Create_cart(2, sizes, periodic, false);
  unknown(grid).Get_topo(2, sizes, found, place);
  SHOW(found[0] + 10 * found[1]);
  key = MPI::Comm::Create_keyval(
      MPI::Comm::DUP_FN,
      [](MPI::Comm& owner, int, void* value, void*) {
        SHOW(dynamic_cast<MPI::Cartcomm*>(&owner) != nullptr);
        return std::puts(static_cast<char*>(value)), MPI_SUCCESS;
      },
      nullptr);
  grid.Set_attr(key, "deleted");
  MPI::Comm& copy = unknown<MPI::Comm>(grid).Clone();
  SHOW(copy.Get_topology() == MPI::CART);
  copy.Free();
  delete &copy;
  grid.Free();
  const int range[][3] = {{0, 0, 1}};
  MPI::Group all = comm.Get_group();
  SHOW(unknown(all).Range_excl(1, range).Get_size());
}

void windows_and_files(MPI::Intracomm& comm) {
  // MPICH 4.0.2 misplaces a window that is less aligned.
  alignas(64) int cell = 1;
  int add = 41;
  MPI::Win window = MPI::Win::Create(&cell, sizeof cell, 1, MPI::INFO_NULL, comm);
  unknown(window).Fence(0);
  unknown(window).Accumulate(&add, 1, MPI::INT, 0, 0, 1, MPI::INT, MPI::SUM);
  window.Fence(0);
  window.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  SHOW_THROWN(window.Put(&add, 1, MPI::INT, 9, 0, 1, MPI::INT));
  window.Free();

  MPI::FILE_NULL.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  SHOW_THROWN(MPI::File::Open(comm, "absent", MPI::MODE_RDONLY, MPI::INFO_NULL));
  const int mode = MPI::MODE_CREATE | MPI::MODE_RDWR | MPI::MODE_DELETE_ON_CLOSE;
  MPI::File opened = MPI::File::Open(comm, "data", mode, MPI::INFO_NULL);
  MPI::File& file = unknown(opened);
  file.Set_view(8, MPI::INT, MPI::INT, "native", MPI::INFO_NULL);
  file.Write_at(2, &cell, 1, MPI::INT);
  file.Seek(-1, MPI::SEEK_END);
  file.Iread(&add, 1, MPI::INT).Wait();
  SHOW(add + 100 * file.Get_size());
  file.Close();
}

void own_request() {
  MPI::Grequest request = MPI::Grequest().Start(
      [](void*, MPI::Status& status) { return status.Set_elements(MPI::INT, 6), MPI_SUCCESS; },
      [](void*) { return std::puts("freed"), MPI_SUCCESS; }, [](void*, bool) { return 0; },
      nullptr);
  MPI::Status status;
  request.Complete();
  request.Wait(status);
  SHOW(status.Get_count(MPI::INT));
}

void handle(MPI::Comm& comm, int* code, ...) {
  SHOW(MPI::Get_error_class(*code) + 100 * comm.Get_size());
}

void errors(MPI::Comm& comm) {
  comm.Set_errhandler(MPI::ERRORS_RETURN);
  SHOW_THROWN(comm.Send(nullptr, 0, MPI::INT, 5, 0));
  comm.Set_errhandler(MPI::Comm::Create_errhandler(handle));
  SHOW_THROWN(comm.Send(nullptr, 0, MPI::INT, 5, 0));
  SHOW_THROWN(comm.Call_errhandler(MPI::ERR_TAG));
  comm.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  SHOW_THROWN(comm.Send(nullptr, 0, MPI::INT, 5, 0));
  SHOW_THROWN(unknown(MPI::INT).Create_contiguous(-1));
  SHOW_THROWN(MPI::COMM_NULL.Get_size());
  SHOW(MPI_Send(nullptr, 0, MPI_INT, 5, 0, comm) != MPI_SUCCESS);
}

}  // namespace

int main(int argc, char** argv) {
  SHOW(MPI::Init_thread(argc, argv, MPI::THREAD_FUNNELED) >= MPI::THREAD_FUNNELED);
  MPI::Intracomm& world = unknown(MPI::COMM_WORLD);
  messages(world);
  types(world);
  shapes(world);
  windows_and_files(world);
  own_request();
  errors(world);
  MPI::Finalize();
  SHOW(MPI::Is_finalized());
}
#endif
