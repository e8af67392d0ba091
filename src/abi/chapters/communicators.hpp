// What the entry points of api/functions/communicators.txt use.
#pragma once

#include "abi/entry.hpp"

namespace railmpi::abi {

template <typename T, typename CHandle>
T* if_any(CHandle handle) {
  return mpi::find<T>(Traits::to_integer(handle));
}

// The null handle has a name too.
inline std::string_view comm_get_name(MPI_Comm handle) {
  if (handle == MPI_COMM_NULL) return "MPI_COMM_NULL";
  return mpi::comm_get_name(object<mpi::Comm>(handle, MPI_COMM_NULL, "comm"));
}

inline mpi::Info* open_hints(const char* name, MPI_Info info) {
  return info == MPI_INFO_NULL ? nullptr : &object<mpi::Info>(info, MPI_INFO_NULL, name);
}

inline mpi::Ref<mpi::Comm> comm_split_type(mpi::Comm& comm, int type, int key, mpi::Info* hints) {
  if (type == MPI_UNDEFINED) return mpi::comm_split_type(comm, std::nullopt, key, hints);
#ifdef OMPI_COMM_TYPE_HOST
  // Open MPI's own types are guided splits, by these resources in this order.
  constexpr std::string_view kResources[] = {"PU",      "Core",     "L1Cache", "L2Cache", "L3Cache",
                                             "Package", "NUMANode", "Machine", "Machine"};
  if (type >= OMPI_COMM_TYPE_HWTHREAD && type <= OMPI_COMM_TYPE_HOST) {
    const mpi::Ref<mpi::Info> guide = mpi::info_create();
    guide->set("mpi_hw_resource_type", kResources[type - OMPI_COMM_TYPE_HWTHREAD]);
    return mpi::hinted(mpi::comm_split_type(comm, mpi::SplitType::kHwGuided, key, guide.get()),
                       hints);
  }
#endif
  return mpi::comm_split_type(comm, meaning_of(kSplitTypes, type, "split_type"), key, hints);
}

inline std::string_view string_tag(const char* name, const char* value) {
  const std::string_view tag(value, strnlen(pointer(value, name), MPI_MAX_STRINGTAG_LEN + 1));
  if (tag.size() > MPI_MAX_STRINGTAG_LEN) {
    fail(ErrorClass::kArg, "{} is longer than {} characters", name, MPI_MAX_STRINGTAG_LEN);
  }
  return tag;
}

inline mpi::Ref<mpi::ErrorOwner> unborn_comm(MPI_Errhandler errhandler) {
  return mpi::unborn_comm(if_any<mpi::Errhandler>(errhandler));
}

}  // namespace railmpi::abi
