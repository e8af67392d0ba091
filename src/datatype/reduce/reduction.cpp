#include "datatype/reduce/reduction.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>

#include "base/non_copyable.hpp"
#include "datatype/reduce/kernels.hpp"

namespace railmpi::datatype {
namespace {

// Data that change their form for a reduction do so in batches that stay in the first-level cache.
constexpr std::size_t kBatch = 4 * kKiB;

// The memory of one element. The program's function may assign whole structs, with the members that
// the type leaves out, so this is the whole extent where that holds the data.
Bounds footprint(const Type& type) {
  const Bounds& bounds = type.shape().bounds;
  const Bounds& data = type.shape().true_bounds;
  return bounds.lower <= data.lower && data.upper <= bounds.upper ? bounds : data;
}

// Room for some elements as the program lays them out, on the stack unless one alone is large.
class Elements : NonCopyable {
 public:
  static Count that_fit(const Type& type) {
    const Count room = static_cast<Count>(kBatch) - footprint(type).extent();
    return room <= 0 || type.extent() == 0 ? 1 : room / std::abs(type.extent()) + 1;
  }

  Elements(const Type& type, Count count) : type_(type) {
    const Bounds one = footprint(type);
    const Displacement reach = (count - 1) * type.extent();
    const Displacement start = (one.lower + std::min<Displacement>(reach, 0)) & -kAlignment;
    const auto size =
        static_cast<std::size_t>(one.upper + std::max<Displacement>(reach, 0) - start);
    if (size > small_.size()) large_ = std::make_unique_for_overwrite<std::byte[]>(size);
    origin_ = displaced(large_ ? large_.get() : small_.data(), -start);
  }

  std::byte* origin() const { return origin_; }
  void unpack(const std::byte* packed, Count count) const {
    const Buffer buffer = type_.buffer(origin_, count);
    buffer.unpack(0, {packed, buffer.size});
  }
  void pack(std::byte* packed, Count count) const {
    const Buffer buffer = type_.buffer(origin_, count);
    buffer.pack(0, {packed, buffer.size});
  }

 private:
  static constexpr Displacement kAlignment = alignof(std::max_align_t);

  alignas(kAlignment) std::array<std::byte, kBatch + kAlignment> small_;
  std::unique_ptr<std::byte[]> large_;
  const Type& type_;
  std::byte* origin_;
};

constexpr std::size_t kOperations = static_cast<std::size_t>(Operation::kNoOp) + 1;

// What has been found for a predefined type. That takes longer than a short reduction does.
struct KnownKernels {
  std::atomic<std::size_t> unit;
  std::array<std::atomic<Kernel>, kOperations> kernels;
};
constinit std::array<KnownKernels, kPredefinedCount> known_kernels{};

}  // namespace

std::string_view name_of(Operation operation) {
  static constexpr std::array<std::string_view, kOperations> kNames{
      "MPI_SUM",  "MPI_PROD", "MPI_MIN",  "MPI_MAX",    "MPI_BAND",   "MPI_BOR",     "MPI_BXOR",
      "MPI_LAND", "MPI_LOR",  "MPI_LXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP"};
  return kNames[static_cast<std::size_t>(operation)];
}

Reduction::Reduction(Operation operation, const Type& type)
    : type_(&type),
      user_{.commutative = operation != Operation::kReplace && operation != Operation::kNoOp} {
  if (const std::optional<Predefined> basic = type.shape().basic) [[likely]] {
    const KnownKernels& known = known_kernels[static_cast<std::size_t>(*basic)];
    kernel_ = known.kernels[static_cast<std::size_t>(operation)].load(std::memory_order_acquire);
    unit_ = known.unit.load(std::memory_order_relaxed);
  }
  if (kernel_ == nullptr) look_up(operation);
}

void Reduction::look_up(Operation operation) {
  const std::optional<Predefined> basic = type_->shape().basic;
  if (basic) {
    kernel_ = find_kernel(operation, describe(*basic));
  } else if (type_->size() == 0) {
    // With no data to work on, any operation will do.
    kernel_ = find_kernel(Operation::kNoOp, describe(Predefined::kByte));
  }
  if (kernel_ == nullptr) {
    fail(ErrorClass::kOp, "{} is not defined for {}", name_of(operation),
         basic ? describe(*basic).name : "a datatype that mixes predefined types");
  }
  if (!basic) return;
  unit_ = size_of(describe(*basic).value) + size_of(describe(*basic).second);
  KnownKernels& known = known_kernels[static_cast<std::size_t>(*basic)];
  known.unit.store(unit_, std::memory_order_relaxed);
  known.kernels[static_cast<std::size_t>(operation)].store(kernel_, std::memory_order_release);
}

Reduction::Reduction(const UserFunction& function, const Type& type)
    : type_(&type), unit_(std::max<Count>(type.size(), 1)), user_(function) {}

void Reduction::apply(const void* in, void* inout, Count count) const {
  const Buffer left = type_->buffer(in, count);
  const Buffer right = type_->buffer(inout, count);
  if (kernel_ == nullptr) return call_user(in, inout, count);
  if (right.contiguous()) return kernel_(left.base, right.base, right.base, right.size);

  std::array<std::byte, kBatch> packed_left;
  std::array<std::byte, kBatch> packed_right;
  const std::size_t batch = kBatch / unit_ * unit_;
  for (std::size_t offset = 0; offset < right.size; offset += batch) {
    const std::size_t size = std::min(batch, right.size - offset);
    left.pack(offset, {packed_left.data(), size});
    right.pack(offset, {packed_right.data(), size});
    kernel_(packed_left.data(), packed_right.data(), packed_right.data(), size);
    right.unpack(offset, {packed_right.data(), size});
  }
}

void Reduction::combine_by_user(const std::byte* left, const std::byte* right, std::byte* out,
                                std::size_t size) const {
  const auto count = static_cast<Count>(size / unit_);
  if (count == 0) return;
  if (type_->dense() && type_->true_lower_bound() == 0 && out != left) {
    if (out != right) copy_bytes(out, right, size);
    return call_user(left, out, count);
  }

  const Count batch = std::min(count, Elements::that_fit(*type_));
  const Elements in(*type_, batch);
  const Elements inout(*type_, batch);
  for (Count done = 0; done < count; done += batch) {
    const Count now = std::min(batch, count - done);
    const std::size_t offset = done * unit_;
    in.unpack(left + offset, now);
    inout.unpack(right + offset, now);
    call_user(in.origin(), inout.origin(), now);
    inout.pack(out + offset, now);
  }
}

void Reduction::call_user(const void* in, void* inout, Count count) const {
  for (Count done = 0; done < count; done += INT_MAX) {
    const Displacement offset = done * type_->extent();
    user_.invoke(user_, displaced(in, offset), displaced(inout, offset),
                 std::min<Count>(count - done, INT_MAX));
  }
}

}  // namespace railmpi::datatype
