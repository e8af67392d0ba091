#include "mpi/rma/update.hpp"

#include <algorithm>
#include <thread>

#include "base/system/spin.hpp"
#include "datatype/reduce/kernels.hpp"
#include "mpi/rma/dispatcher.hpp"

namespace railmpi::mpi::window {
namespace {

// After so many tries the holder has probably lost its processor.
constexpr int kSpins = 1000;
// A yield need not reach the holder, and still spends a quota.
constexpr int kYields = 100;
constexpr std::chrono::microseconds kNap(50);

using Scratch = std::array<std::byte, kLargestUpdate>;

// Some of a buffer's packed bytes: where they are if they are in one run, and else a copy.
std::byte* packed(const Buffer& buffer, std::size_t offset, std::size_t size, Scratch& scratch) {
  if (buffer.contiguous()) return buffer.base + offset;
  buffer.pack(offset, {scratch.data(), size});
  return scratch.data();
}

}  // namespace

Arithmetic Arithmetics::find(datatype::Operation operation, datatype::Predefined basic) {
  const datatype::Description& type = datatype::describe(basic);
  const datatype::Kernel kernel = datatype::find_kernel(operation, type);
  const std::size_t unit = datatype::size_of(type.value) + datatype::size_of(type.second);
  if (kernel == nullptr || unit == 0) {
    fail(ErrorClass::kOp, "{} is not defined for {}", datatype::name_of(operation), type.name);
  }
  return {operation, basic, static_cast<std::uint32_t>(unit), kernel};
}

// The lock may have been passed to this rank with a letter, or to one that waits here for that.
void Updating::wait_for(UpdateLock& lock) {
  for (int tries = 0; !lock.free() || !lock.try_lock();) {
    if (tries < kSpins) {
      ++tries;
      relax_cpu();
      continue;
    }
    dispatcher().mailboxes.serve();
    if (tries < kSpins + kYields) {
      ++tries;
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }
}

void accumulate(UpdateLock& lock, const Arithmetic& arithmetic, const Buffer& operand,
                const Buffer& place, const Buffer& former, Stretch stretch) {
  Scratch operand_scratch;
  Scratch place_scratch;
  const std::size_t batch = kLargestUpdate - kLargestUpdate % arithmetic.unit;
  for (std::size_t offset = stretch.begin; offset < stretch.end; offset += batch) {
    const std::size_t now = std::min(batch, stretch.end - offset);
    const std::byte* operands =
        arithmetic.takes_operand() ? packed(operand, offset, now, operand_scratch) : nullptr;
    const Updating updating(lock);
    std::byte* values = packed(place, offset, now, place_scratch);
    if (former.size != 0) former.unpack(offset, {values, now});
    combine(arithmetic, operands, values, nullptr, now);
    if (arithmetic.takes_operand() && !place.contiguous()) place.unpack(offset, {values, now});
  }
}

}  // namespace railmpi::mpi::window
