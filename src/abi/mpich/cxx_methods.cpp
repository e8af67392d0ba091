// Those of MPICH's C++ bindings that are more than one call of C.
#include <algorithm>
#include <vector>

#include "abi/mpich/cxx_classes.hpp"

// NOLINTBEGIN(readability-identifier-naming): a foreign ABI
namespace MPI {

template <typename Class, typename CHandle, typename Use>
static auto lend(std::type_identity<Class> /*class*/, CHandle handle, Use use) {
  if constexpr (std::is_same_v<Class, Comm>) {
    using enum railmpi::abi::CommClass;
    const auto as = [&](auto comm) { return use(comm); };
    const auto its_class = railmpi::abi::class_of(handle);
    if (its_class == kCart) return as(Cartcomm(handle));
    if (its_class == kGraph) return as(Graphcomm(handle));
    return its_class == kInter ? as(Intercomm(handle)) : as(Intracomm(handle));
  } else {
    Class object(handle);
    return use(object);
  }
}

static MPI_Status c_status(const Status& status) { return status.handle; }

namespace {

using railmpi::abi::CxxHandlers;
using railmpi::abi::CxxKey;

[[gnu::constructor]] void prepare() { railmpi_add_throwing_handler(); }

void check(int code) {
  if (code != MPI_SUCCESS) MPIR_Call_world_errhand(code);
}

void check(const Comm& comm, int code) {
  if (code != MPI_SUCCESS) comm.Call_errhandler(code);
}

// To C, the handler that throws is one that returns. False if there is no such owner.
template <auto kGet, auto kCall, typename CHandle>
bool call_handler(CHandle owner, int code) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  if (kGet(owner, &handler) != MPI_SUCCESS) return false;
  if (handler == MPIR_ERRORS_THROW_EXCEPTIONS) throw Exception(code);
  if (handler != MPI_ERRORS_RETURN) {
    PMPI_Errhandler_free(&handler);
    kCall(owner, code);
  }
  return true;
}

template <typename Class>
Class& clone(const Class& comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  check(comm, MPI_Comm_dup(comm.handle, &copy));
  return *new Class(copy);
}

template <typename Class, typename CHandle>
int create_key(Copier<Class>* copy, Deleter<Class>* remove, void* state, auto create_keyval) {
  int key = MPI_KEYVAL_INVALID;
  check(CxxKey<Class, CHandle>{nullptr, nullptr, copy, remove, state}.create(create_keyval, key));
  return key;
}

std::vector<int> as_ints(const bool* flags, int count) {
  return {flags, flags + std::max(count, 0)};
}

// Null is for a send in place.
std::vector<MPI_Datatype> handles_of(const Datatype* types, int count) {
  std::vector<MPI_Datatype> handles(count, MPI_DATATYPE_NULL);
  for (int i = 0; types != nullptr && i < count; ++i) handles[i] = types[i].handle;
  return handles;
}

void reduce(const void* in, void* inout, const int* length, const MPI_Datatype* type,
            Reducer* function) {
  function(in, inout, *length, Datatype(*type));
}

// Intel MPI's offsets are `long long`, and MPICH's `long`.
template <typename Position>
using Converter = int(void*, Datatype&, int, void*, Position, void*);
using Measurer = int(const Datatype&, Aint&, void*);

template <typename Position>
struct Representation {
  template <auto kDirection>
  static int convert(void* memory, MPI_Datatype type, int count, void* file, MPI_Offset position,
                     void* self) {
    const auto& own = *static_cast<Representation*>(self);
    Datatype object(type);
    return (own.*kDirection)(memory, object, count, file, position, own.state);
  }

  static int measure(MPI_Datatype type, MPI_Aint* size, void* self) {
    const auto& own = *static_cast<Representation*>(self);
    return own.extent(Datatype(type), *size, own.state);
  }

  // A representation is never withdrawn.
  void enrol(const char* name) const {
    auto* kept = new Representation(*this);
    const int code =
        MPI_Register_datarep(name, read ? convert<&Representation::read> : nullptr,
                             write ? convert<&Representation::write> : nullptr, measure, kept);
    if (code == MPI_SUCCESS) return;
    delete kept;
    FILE_NULL.Call_errhandler(code);
  }

  Converter<Position>* read;
  Converter<Position>* write;
  Measurer* extent;
  void* state;
};

int start(int* argc, char*** argv, int required) {
  int provided = MPI_THREAD_SINGLE;
  MPI_Init_thread(argc, argv, required, &provided);
  return provided;
}

}  // namespace

#pragma GCC visibility push(default)

extern void* const BOTTOM = MPI_BOTTOM;
extern void* const IN_PLACE = MPI_IN_PLACE;
extern const char** const ARGV_NULL = nullptr;
extern const char*** const ARGVS_NULL = nullptr;

void Init() { MPI_Init(nullptr, nullptr); }
void Init(int& argc, char**& argv) { MPI_Init(&argc, &argv); }
int Init_thread(int required) { return start(nullptr, nullptr, required); }
int Init_thread(int& argc, char**& argv, int required) { return start(&argc, &argv, required); }
double Wtime() { return MPI_Wtime(); }
double Wtick() { return MPI_Wtick(); }
void Pcontrol(int level, ...) { check(MPI_Pcontrol(level)); }

void Register_datarep(const char* name, Converter<long>* read, Converter<long>* write,
                      Measurer* extent, void* state) {
  Representation<long>{read, write, extent, state}.enrol(name);
}

void Register_datarep(const char* name, Converter<long long>* read, Converter<long long>* write,
                      Measurer* extent, void* state) {
  Representation<long long>{read, write, extent, state}.enrol(name);
}

void MPIR_CXX_InitDatatypeNames() {
  static std::once_flag once;
  std::call_once(once, [] {
    PMPI_Type_set_name(BOOL.handle, "MPI::BOOL");
    PMPI_Type_set_name(COMPLEX.handle, "MPI::COMPLEX");
    PMPI_Type_set_name(DOUBLE_COMPLEX.handle, "MPI::DOUBLE_COMPLEX");
    PMPI_Type_set_name(LONG_DOUBLE_COMPLEX.handle, "MPI::LONG_DOUBLE_COMPLEX");
  });
}

#pragma GCC visibility pop

Exception::~Exception() = default;

void MPIR_Call_world_errhand(int code) {
  call_handler<PMPI_Comm_get_errhandler, MPI_Comm_call_errhandler>(MPI_COMM_WORLD, code);
}

void Comm::Call_errhandler(int code) const {
  if (!call_handler<PMPI_Comm_get_errhandler, MPI_Comm_call_errhandler>(handle, code)) check(code);
}

void Win::Call_errhandler(int code) const {
  if (!call_handler<PMPI_Win_get_errhandler, MPI_Win_call_errhandler>(handle, code)) check(code);
}

void File::Call_errhandler(int code) const {
  if (!call_handler<PMPI_File_get_errhandler, MPI_File_call_errhandler>(handle, code)) check(code);
}

Errhandler Comm::Create_errhandler(Handler<Comm>* function) {
  using All = CxxHandlers<Comm, MPI_Comm, MPI_Comm_create_errhandler, PMPI_Comm_get_errhandler>;
  return Errhandler(All::create(function));
}

Errhandler Win::Create_errhandler(Handler<Win>* function) {
  using All = CxxHandlers<Win, MPI_Win, MPI_Win_create_errhandler, PMPI_Win_get_errhandler>;
  return Errhandler(All::create(function));
}

Errhandler File::Create_errhandler(Handler<File>* function) {
  using All = CxxHandlers<File, MPI_File, MPI_File_create_errhandler, PMPI_File_get_errhandler>;
  return Errhandler(All::create(function));
}

int Comm::Create_keyval(Copier<Comm>* copy, Deleter<Comm>* remove, void* state) {
  return create_key<Comm, MPI_Comm>(copy, remove, state, MPI_Comm_create_keyval);
}

int Datatype::Create_keyval(Copier<Datatype>* copy, Deleter<Datatype>* remove, void* state) {
  return create_key<Datatype, MPI_Datatype>(copy, remove, state, MPI_Type_create_keyval);
}

int Win::Create_keyval(Copier<Win>* copy, Deleter<Win>* remove, void* state) {
  return create_key<Win, MPI_Win>(copy, remove, state, MPI_Win_create_keyval);
}

void Op::Init(Reducer* function, bool commutes) {  // NOLINT(*-const): the ABI's
  using Any = void();
  auto* adapter = reinterpret_cast<MPI_User_function*>(reinterpret_cast<Any*>(reduce));
  check(MPI_Op_create(adapter, commutes ? 1 : 0, &handle));
  railmpi_set_cxx_function(handle, reinterpret_cast<Any*>(function));
}

// NOLINTNEXTLINE(*-static): the ABI's
Grequest Grequest::Start(Querier* query, Freer* free, Canceller* cancel, void* state) {
  using Callbacks = railmpi::abi::CxxRequest<Status>;
  Grequest request;
  check(MPI_Grequest_start(Callbacks::on_query, Callbacks::on_free, Callbacks::on_cancel,
                           new Callbacks{state, query, free, cancel}, &request.handle));
  return request;
}

void Datatype::Get_name(char* name, int& length) const {
  MPIR_CXX_InitDatatypeNames();
  check(MPI_Type_get_name(handle, name, &length));
}

void Datatype::Get_contents(int most_integers, int most_addresses, int most_types, int* integers,
                            Aint* addresses, Datatype* types) const {
  auto handles = handles_of(nullptr, std::max(most_types, 0));
  check(MPI_Type_get_contents(handle, most_integers, most_addresses, most_types, integers,
                              addresses, handles.data()));
  for (int i = 0; i < most_types; ++i) types[i].handle = handles[i];
}

void Datatype::Unpack(const void* packed, int size, void* data, int count, int& position,
                      const Comm& comm) const {
  check(MPI_Unpack(packed, size, &position, data, count, handle, comm.handle));
}

void Comm::Alltoallw(const void* sent, const int* send_counts, const int* send_offsets,
                     const Datatype* send_types, void* received, const int* receive_counts,
                     const int* receive_offsets, const Datatype* receive_types) const {
  const int peers = Is_inter() ? Intercomm(handle).Get_remote_size() : Get_size();
  const auto sending = handles_of(sent != MPI_IN_PLACE ? send_types : nullptr, peers);
  const auto receiving = handles_of(receive_types, peers);
  check(*this, MPI_Alltoallw(sent, send_counts, send_offsets, sending.data(), received,
                             receive_counts, receive_offsets, receiving.data(), handle));
}

Nullcomm& Nullcomm::Clone() const { return *new Nullcomm(); }
Intercomm& Intercomm::Clone() const { return clone(*this); }
Intracomm& Intracomm::Clone() const { return clone(*this); }
Graphcomm& Graphcomm::Clone() const { return clone(*this); }
Cartcomm& Cartcomm::Clone() const { return clone(*this); }

Cartcomm Intracomm::Create_cart(int dimensions, const int* sizes, const bool* periodic,
                                bool reorder) const {
  Cartcomm made;
  check(*this, MPI_Cart_create(handle, dimensions, sizes, as_ints(periodic, dimensions).data(),
                               reorder ? 1 : 0, &made.handle));
  return made;
}

void Cartcomm::Get_topo(int most, int* sizes, bool* periodic, int* coordinates) const {
  std::vector<int> flags(std::max(most, 0));
  check(*this, MPI_Cart_get(handle, most, sizes, flags.data(), coordinates));
  std::ranges::transform(flags, periodic, [](int flag) { return flag != 0; });
}

int Cartcomm::Map(int dimensions, const int* sizes, const bool* periodic) const {
  int rank = MPI_UNDEFINED;
  check(*this,
        MPI_Cart_map(handle, dimensions, sizes, as_ints(periodic, dimensions).data(), &rank));
  return rank;
}

Cartcomm Cartcomm::Sub(const bool* kept) const {
  Cartcomm made;
  check(*this, MPI_Cart_sub(handle, as_ints(kept, Get_dim()).data(), &made.handle));
  return made;
}

}  // namespace MPI
// NOLINTEND(readability-identifier-naming)
