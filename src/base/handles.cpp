#include "base/handles.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace railmpi {

Fd::~Fd() {
  if (number_ >= 0) close(number_);
}

Fd Fd::checked(int number, std::string_view action) {
  if (number < 0) fail_errno("cannot {}", action);
  return Fd(number);
}

Mapping::Mapping(std::size_t size, int flags, int file) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  if (address == MAP_FAILED) fail_errno("cannot map {} bytes", size);
  // One touched byte must not cost a huge page.
  madvise(address, size, MADV_NOHUGEPAGE);
  bytes_ = {static_cast<std::byte*>(address), size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Mapping Mapping::anonymous(std::size_t size) { return {size, MAP_PRIVATE | MAP_ANONYMOUS, -1}; }

Mapping Mapping::shared(const Fd& file, std::size_t size) { return {size, MAP_SHARED, file.get()}; }

}  // namespace railmpi
