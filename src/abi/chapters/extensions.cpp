// The two calls that serve Fortran's array sections.
#include "abi/chapters/extensions.hpp"

#include "abi/chapters/files.hpp"
#include "abi/section_use.hpp"
#include "mpi/datatype/sections.hpp"
#include "mpi/p2p/partitioned.hpp"
#include "mpi/rma/window.hpp"

namespace railmpi::abi {
namespace {

mpi::ErrorOwner* error_owner(const SectionCall& call) {
  if (call.comm != nullptr) return owner<mpi::Comm>(from_int<MPI_Comm>(*call.comm));
  if (call.win != nullptr) return owner<mpi::Window>(from_int<MPI_Win>(*call.win));
  return call.file != nullptr ? owner<mpi::file::File>(from_int<MPI_File>(*call.file)) : nullptr;
}

mpi::Comm& comm_of(const SectionCall& call) {
  return object<mpi::Comm>(from_int<MPI_Comm>(*call.comm), MPI_COMM_NULL, "comm");
}

bool counts_here(BufferRole::Where where, const SectionCall& call) {
  using enum BufferRole::Where;
  const auto role = [&] { return comm_of(call).role(root("root", *call.root, comm_of(call))); };
  switch (where) {
    case kEverywhere: return true;
    case kAtRoot: return role().root;
    case kAtMember: return role().member;
    case kAtEither: return role().root || role().member;
    case kIfSources: return comm_of(call).indegree() != 0;
    case kIfDestinations: return comm_of(call).outdegree() != 0;
    case kAfterFirst: return comm_of(call).rank() != 0;
    default: return false;
  }
}

// The indices of the blocks in the role's arrays.
std::pair<int, int> block_range(BufferRole::Blocks blocks, const SectionCall& call) {
  using enum BufferRole::Blocks;
  switch (blocks) {
    case kOwn: return {comm_of(call).rank(), comm_of(call).rank() + 1};
    case kMembers: return {0, comm_of(call).size()};
    case kPartners: return {0, comm_of(call).partners()};
    case kSources: return {0, comm_of(call).indegree()};
    case kDestinations: return {0, comm_of(call).outdegree()};
    default: return {0, 1};
  }
}

mpi::Count number_at(BufferRole::Array numbers, int index) {
  return numbers.wide ? static_cast<const MPI_Count*>(numbers.first)[index]
                      : static_cast<const int*>(numbers.first)[index];
}

mpi::Datatype& datatype_of(const BufferRole& role, int block = 0) {
  const int* handle = role.datatypes != nullptr ? role.datatypes + block : role.datatype;
  return committed("datatype", handle != nullptr ? from_int<MPI_Datatype>(*handle) : MPI_BYTE);
}

// All that the call uses of the buffer, as one element. It is empty if that is nothing.
mpi::TypePtr all_blocks(const BufferRole& role, const SectionCall& call) {
  const auto [first, end] = block_range(role.blocks, call);
  mpi::Count total = 0;
  mpi::Counts lengths;
  mpi::Counts places;
  std::vector<mpi::TypePtr> types;
  for (int block = first; block < end; ++block) {
    const mpi::Count length =
        count("a count", role.counts.first != nullptr ? number_at(role.counts, block) : role.count);
    total = datatype::checked_sum(total, length);
    if (length == 0 || role.displacements.first == nullptr) continue;
    const mpi::TypePtr& type = types.emplace_back(datatype_of(role, block).type);
    const mpi::Displacement unit = role.datatypes != nullptr ? 1 : type->extent();
    lengths.push_back(length);
    places.push_back(datatype::checked_product(number_at(role.displacements, block), unit));
  }
  if (total == 0) return nullptr;
  return types.empty()
             ? datatype::make_contiguous(total, datatype_of(role).type, datatype::Form::kLarge)
             : datatype::make_struct(lengths, places, types, datatype::Form::kLarge);
}

void prepare(SectionUse& use) {
  using enum BufferRole::Way;
  const BufferRole& role = use.role;
  const auto refuse = [&] {
    fail(ErrorClass::kBuffer, "{} is an array section with gaps, but must be contiguous",
         role.name);
  };
  if (role.way == kContiguous) refuse();
  if (!counts_here(role.where, *use.call)) return;
  const mpi::TypePtr plain = all_blocks(role, *use.call);
  if (!plain || plain->size() == 0) return;
  datatype::require_within(use.section, role.name, 1, *plain);
  if (plain->shape().true_bounds.upper <= use.section.run) return;
  if (role.way == kOneRun) refuse();
  if (role.way == kTyped) {
    const auto typed = mpi::datatype_in_section(use.section, role.count, datatype_of(role));
    use.datatype = to_int(hand_out(typed, MPI_DATATYPE_NULL));
  } else if (role.way != kPartitioned) {
    auto copy = std::make_unique<mpi::SectionCopy>(
        use.address, datatype::make_in_section(use.section, 0, 1, plain), plain,
        role.way == kCopiedInAndOut);
    use.address = copy->address();
    use.copy = copy.release();
  }
  use.needs_finishing = true;
}

void finish(const SectionUse& use, MPI_Request made) {
  std::unique_ptr<mpi::SectionCopy> copy(static_cast<mpi::SectionCopy*>(use.copy));
  if (use.role.way == BufferRole::Way::kTyped) {
    mpi::type_free(committed("datatype", from_int<MPI_Datatype>(use.datatype)));
  } else if (made == MPI_REQUEST_NULL) {
    if (copy) copy->store();
  } else if (copy) {
    mpi::attach_copy(request("request", made), std::move(copy));
  } else {
    mpi::place_in_section(request("request", made), use.section);
  }
}

// An error is reported as one of the program's call.
template <typename Step>
int as_part_of(const SectionCall& call, Step step) {
  try {
    mpi::require_running();
    step();
    return MPI_SUCCESS;
  } catch (...) {
    return mpi::report_exception(call.name, error_owner(call));
  }
}

}  // namespace

int prepare_section(void* opaque) {
  auto& use = *static_cast<SectionUse*>(opaque);
  return as_part_of(*use.call, [&] { prepare(use); });
}

int finish_section(void* opaque, MPI_Request made) {
  const auto& use = *static_cast<const SectionUse*>(opaque);
  return as_part_of(*use.call, [&] { finish(use, made); });
}

}  // namespace railmpi::abi
