#include "mpi/environment.hpp"

#include <sys/utsname.h>

#include <cstdlib>
#include <ctime>
#include <unordered_set>

#include "base/bytes.hpp"
#include "mpi/object.hpp"

namespace railmpi::mpi {
namespace {

double seconds(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

std::unordered_set<void*>& allocations() {
  static Lasting<std::unordered_set<void*>> allocations;
  return *allocations;
}

}  // namespace

std::string_view get_library_version() { return "RailMPI " RAILMPI_VERSION; }

std::string get_processor_name() {
  utsname system{};
  if (uname(&system) != 0) fail_errno("cannot read the host's name");
  return system.nodename;
}

double wtime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return seconds(now);
}

double wtick() {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  return seconds(resolution);
}

void* alloc_mem(std::int64_t size, const Info* /*hints*/) {
  constexpr std::size_t kPage = 4 * kKiB;
  if (size < 0) fail(ErrorClass::kArg, "size is {}, which is negative", size);
  // Whole pages suit registration and the kernel's copies.
  const auto bytes = static_cast<std::size_t>(size);
  const std::size_t alignment = bytes >= 16 * kPage ? kPage : kCacheLine;
  void* memory = std::aligned_alloc(alignment, round_up(bytes == 0 ? 1 : bytes, alignment));
  if (memory == nullptr) fail(ErrorClass::kNoMem, "cannot allocate {} bytes", size);
  allocations().insert(memory);
  return memory;
}

void free_mem(void* base) {
  if (base != nullptr && allocations().erase(base) == 0) {
    fail(ErrorClass::kBase, "base is {}, which is not from MPI_Alloc_mem or was freed", base);
  }
  std::free(base);
}

}  // namespace railmpi::mpi
