#include "abi/handles.hpp"

namespace railmpi::abi {

void refuse_handle(const mpi::Species& species, const char* name, std::uintptr_t handle,
                   bool null) {
#ifndef MPI_ABI_VERSION
  // Most programs of these ABIs are older than MPI_ERR_ERRHANDLER.
  if (null && species.error_class == ErrorClass::kErrhandler) {
    fail(ErrorClass::kArg, "{} is the null {}", name, species.noun);
  }
#endif
  if (null) fail(species.error_class, "{} is the null {}", name, species.noun);
  fail(species.error_class, "{} is {:#x}, which names no {}: it is wrong, or was freed", name,
       handle, species.noun);
}

void commit_or_refuse(const char* name, mpi::Datatype& datatype) {
  if (datatype.type->contents().combiner == datatype::Combiner::kResized) return datatype.commit();
  fail(ErrorClass::kType, "{} is {:#x}, which was not committed", name, datatype.handle());
}

Types::Types(const MPI_Datatype* handles, MPI_Count count, const char* name) {
  for (MPI_Datatype handle : array(handles, count, name))
    push_back(object<mpi::Datatype>(handle, MPI_DATATYPE_NULL, name).type);
}

MPI_Info hand_out(const mpi::Ref<mpi::Info>& info, MPI_Info null) {
  if (!info) return null;
  std::erase_if(info->entries,
                [](const mpi::Info::Entry& entry) { return entry.key.size() >= MPI_MAX_INFO_KEY; });
  return Traits::to_handle<MPI_Info>(info->hand_out());
}

const mpi::Info* hints(const char* name, MPI_Info info) {
  return info == MPI_INFO_NULL ? nullptr : &object<mpi::Info>(info, MPI_INFO_NULL, name);
}

mpi::Keyval& keyval(const char* name, int handle, mpi::Keyval::Owner owner) {
  auto& key = object<mpi::Keyval>(handle, MPI_KEYVAL_INVALID, name);
  if (key.owner != owner) {
    fail(ErrorClass::kKeyval, "{} is {:#x}, which is a key for another kind of object", name,
         key.handle());
  }
  return key;
}

}  // namespace railmpi::abi
