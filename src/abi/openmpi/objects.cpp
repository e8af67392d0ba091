#include "abi/values.hpp"

#define RAILMPI_DEFINE_OBJECT(CHandle, symbol, number) \
  alignas(std::max_align_t) char symbol[railmpi::abi::kShape<CHandle>.size];  // NOLINT
RAILMPI_EACH_OBJECT(RAILMPI_DEFINE_OBJECT)

namespace railmpi::abi {
namespace {

struct ObjectEntry {
  std::uintptr_t address = 0;
  mpi::Handle number = 0;
  mpi::HandleKind kind{};
};

// Objects are at least a stride apart, so only the program's and the library's can collide.
constexpr std::size_t kObjectStride = 256;
constexpr std::size_t kObjectSlots = 512;
constexpr std::size_t kObjectKinds = static_cast<std::size_t>(mpi::HandleKind::kSession) + 1;
constexpr std::size_t kObjectNumbers = 80;

constinit ObjectEntry objects_by_address[kObjectSlots];
constinit void* objects_by_number[kObjectKinds][kObjectNumbers];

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

// Before the constructor that gives the core its predefined handles.
[[gnu::constructor(101)]] void index_objects() {
#define RAILMPI_INDEX_OBJECT(CHandle, symbol, number) \
  static_assert((number) < kObjectNumbers);           \
  index_object(kShape<CHandle>.kind, symbol, number);
  RAILMPI_EACH_OBJECT(RAILMPI_INDEX_OBJECT)
}

}  // namespace

std::uintptr_t number_of_object(mpi::HandleKind kind, std::uintptr_t address) noexcept {
  const ObjectEntry& entry = object_slot(address);
  return entry.kind == kind ? entry.number : ~std::uintptr_t{0};
}

void* object_of_number(mpi::HandleKind kind, mpi::Handle number) noexcept {
  return number < kObjectNumbers ? objects_by_number[static_cast<std::size_t>(kind)][number]
                                 : nullptr;
}

}  // namespace railmpi::abi
