#include "abi/buffers.hpp"

namespace railmpi::abi {
namespace {

void check_block_count(const char* name, std::size_t rank, MPI_Count count) {
  if (count < 0) {
    fail(ErrorClass::kCount, "the count of {} for rank {} is {}, which is negative", name, rank,
         count);
  }
}

}  // namespace

mpi::Data any_data(const char* name, const void* base, MPI_Count count, mpi::Datatype& datatype) {
  if (count != 0) mpi::check_address(name, operand(name, base), count, *datatype.type);
  return {datatype.type->buffer(base, count), &datatype};
}

mpi::Blocks blocks(const char* name, const void* base, mpi::Numbers counts,
                   mpi::Numbers displacements, const mpi::Datatype& datatype) {
  const datatype::Type& type = *datatype.type;
  operand(name, base);
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    check_block_count(name, rank, counts[rank]);
    if (base != nullptr || counts[rank] == 0) continue;
    const mpi::Displacement offset = datatype::checked_product(displacements[rank], type.extent());
    mpi::check_address(name, datatype::displaced(base, offset), counts[rank], type);
  }
  return {owner_of(datatype), base, counts, displacements, type};
}

mpi::TypedBlocks blocks(const char* name, const void* base, mpi::Numbers counts,
                        mpi::Numbers displacements, std::span<const MPI_Datatype> types) {
  mpi::TypedBlocks typed{operand(name, base), counts, displacements};
  typed.types.resize(types.size());
  for (std::size_t rank = 0; rank < types.size(); ++rank) {
    check_block_count(name, rank, counts[rank]);
    if (counts[rank] == 0) continue;
    const mpi::TypePtr& owner = committed("a block's datatype", types[rank]).type;
    const datatype::Type& type = *owner;
    mpi::check_address(name, datatype::displaced(base, displacements[rank]), counts[rank], type);
    typed.types[rank] = &type;
    if (!type.dense()) typed.owners.push_back(owner);
  }
  return typed;
}

MutableBytes bytes(const char* name, const void* base, MPI_Count size) {
  if (size != 0 && is_special(base)) {
    fail(ErrorClass::kBuffer, "{} is {}, but should hold {} bytes", name, base, size);
  }
  return {datatype::displaced(base, 0), static_cast<std::size_t>(size)};
}

mpi::Attachment attached(const char* name, void* base, MPI_Count size) {
  if (base == MPI_BUFFER_AUTOMATIC) return {.automatic = true};
  return {base, bytes(name, base, size).size()};
}

void store_attached(void* target, const mpi::Attachment& attachment) {
  store_pointer(target, attachment.automatic ? MPI_BUFFER_AUTOMATIC : attachment.address);
}

}  // namespace railmpi::abi
