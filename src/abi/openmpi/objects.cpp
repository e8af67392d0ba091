#include <functional>

#include "abi/values.hpp"

#define RAILMPI_DEFINE_OBJECT(CHandle, symbol, number) \
  alignas(std::max_align_t) char symbol[railmpi::abi::kShape<CHandle>.size];  // NOLINT
RAILMPI_EACH_OBJECT(RAILMPI_DEFINE_OBJECT)

// The linker marks the two ends of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, _end;

namespace railmpi::abi {
namespace {

constinit void* objects_by_number[mpi::kHandleKinds][kObjectNumbers];

// The entry for this address, or the empty one where it would go.
ObjectEntry& object_slot(std::uintptr_t address) {
  for (std::size_t index = address / kObjectStride;; ++index) {
    ObjectEntry& entry = objects_by_address[index % kObjectSlots];
    if (entry.address == address || entry.address == 0) return entry;
  }
}

void index_object(mpi::HandleKind kind, void* object, mpi::Handle number) {
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  object_slot(address) = {address, number, kind};
  objects_by_number[static_cast<std::size_t>(kind)][number] = object;
}

// Before the constructor that gives the core its predefined handles. Those that the program names
// come first, and so are found at the first look.
[[gnu::constructor(101)]] void index_objects() {
  const auto is_ours = [](const void* object) {
    return std::less_equal<const void*>()(&__ehdr_start, object) &&
           std::less<const void*>()(object, &_end);
  };
  for (const bool ours : {false, true}) {
#define RAILMPI_INDEX_OBJECT(CHandle, symbol, number) \
  static_assert((number) < kObjectNumbers);           \
  if (is_ours(symbol) == ours) index_object(kShape<CHandle>.kind, symbol, number);
    RAILMPI_EACH_OBJECT(RAILMPI_INDEX_OBJECT)
  }
}

}  // namespace

std::uintptr_t search_for_object(mpi::HandleKind kind, std::uintptr_t address) noexcept {
  const ObjectEntry& entry = object_slot(address);
  return entry.kind == kind ? entry.number : ~std::uintptr_t{0};
}

void* object_of_number(mpi::HandleKind kind, mpi::Handle number) noexcept {
  return number < kObjectNumbers ? objects_by_number[static_cast<std::size_t>(kind)][number]
                                 : nullptr;
}

}  // namespace railmpi::abi
