#include "abi/fortran/sentinels.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "abi/loaded_object.h"
#include "base/system/elf_file.hpp"
#include "base/system/limits.hpp"

namespace railmpi::abi::fortran {
namespace {

// An object of the loader's, and its copy of each of kCommonBlocks.
struct BlockOwner {
  Extent image;
  std::array<Extent, std::size(kCommonBlocks)> copies{};
};

std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

Extent image_of(const dl_phdr_info& object) {
  std::uintptr_t start = UINTPTR_MAX;
  std::uintptr_t end = 0;
  for (const ElfW(Phdr) & segment : segments_of(object)) {
    if (segment.p_type != PT_LOAD) continue;
    start = std::min(start, segment.p_vaddr);
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return {object.dlpi_addr + start, end > start ? end - start : 0};
}

// The loader keeps a relative name as it was given, and the program may have changed its directory.
std::string file_of(const dl_phdr_info& object) {
  if (*object.dlpi_name == '/') return object.dlpi_name;
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    const std::size_t path = line.find('/');
    const bool is_first = std::strtoull(line.c_str(), nullptr, 16) == image_of(object).start;
    if (is_first && path != std::string::npos) return line.substr(path);
  }
  return object.dlpi_name;
}

BlockOwner find_copies(const dl_phdr_info& object) {
  BlockOwner owner{image_of(object)};
  const auto dynamic = std::ranges::find(segments_of(object), PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (dynamic == segments_of(object).end()) return owner;
  const LoadedObject exported = read_loaded_object(
      object.dlpi_addr, reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + dynamic->p_vaddr));
  std::vector<std::string_view> names;
  std::vector<std::optional<std::uint64_t>> places;
  for (const CommonBlock& block : kCommonBlocks) {
    const ElfW(Sym)* symbol = find_definition(&exported, block.symbol);
    names.emplace_back(block.symbol);
    places.push_back(symbol != nullptr ? std::optional(symbol->st_value) : std::nullopt);
  }
  // A version script hides them from the loader. The file may have been built anew since then.
  if (std::ranges::none_of(places, [](const auto& place) { return place.has_value(); })) {
    const std::string file = file_of(object);
    if (has_segments(file, segments_of(object))) places = symbol_values(file, names);
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i]) owner.copies[i] = {object.dlpi_addr + *places[i], kCommonBlocks[i].size};
  }
  return owner;
}

// Remembers the objects whose data have been passed to MPI, until any object is unloaded.
class BlockOwners {
 public:
  // Called for each object until it returns true. The loader unloads nothing meanwhile.
  bool translate(const dl_phdr_info& object, const void*& address) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(unloads_, object.dlpi_subs) != object.dlpi_subs) known_.clear();
    auto owner = std::ranges::find_if(
        known_, [&](const BlockOwner& each) { return each.image.holds(address); });
    if (owner == known_.end()) {
      if (!image_of(object).holds(address)) return false;
      owner = known_.insert(owner, find_copies(object));
    }
    for (std::size_t i = 0; i < owner->copies.size(); ++i) {
      if (!owner->copies[i].holds(address)) continue;
      address = static_cast<const char*>(kCommonBlocks[i].address) +
                (reinterpret_cast<std::uintptr_t>(address) - owner->copies[i].start);
      break;
    }
    return true;
  }

 private:
  std::mutex mutex_;
  unsigned long long unloads_ = 0;
  std::vector<BlockOwner> known_;
};

// Exit handlers may still call MPI, so it is never destroyed.
BlockOwners& block_owners() {
  static auto* const only = new BlockOwners;
  return *only;
}

// Without the loader's lock.
bool may_be_in_an_object(const void* address) {
  const auto bits = reinterpret_cast<std::uintptr_t>(address);
  const auto heap_end = reinterpret_cast<std::uintptr_t>(sbrk(0));
  if (bits >= heap_start && bits < heap_end) {
    heap_size.store(heap_end - heap_start, std::memory_order_relaxed);
    return false;
  }
#ifdef DLFO_EH_SEGMENT_TYPE
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0;
#else
  return true;
#endif
}

[[gnu::constructor]] void find_places_without_plug_ins() {
  // The first object is the program.
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void*) {
        if (image_of(*program).holds(kSentinels[0].in_place)) program_image = image_of(*program);
        return 1;
      },
      nullptr);
  heap_start = reinterpret_cast<std::uintptr_t>(sbrk(0));
  // The kernel maps nothing within 128 MiB of the stack's top, near which it leaves these bytes.
  const std::uintptr_t depth = std::min(soft_limit(RLIMIT_STACK), std::size_t{128} << 20) / 2;
  main_stack = {getauxval(AT_RANDOM) - depth, depth};
}

}  // namespace

const void* search_for_sentinel(const void* address) noexcept {
  if (is<&Sentinels::in_place>(address) || is<&Sentinels::status_ignore>(address)) return address;
  if (!may_be_in_an_object(address)) return address;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* wanted) {
        return block_owners().translate(*object, *static_cast<const void**>(wanted)) ? 1 : 0;
      },
      static_cast<void*>(&address));
  return address;
}

}  // namespace railmpi::abi::fortran
