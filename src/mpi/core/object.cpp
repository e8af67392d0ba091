#include "mpi/core/object.hpp"

#include <bit>

#include "mpi/core/instance.hpp"

namespace railmpi::mpi {

Handle Registry::take(HandleKind kind) { return spares_ != 0 ? spare_[--spares_] : take_new(kind); }

[[gnu::noinline]] Handle Registry::take_new(HandleKind kind) {
  if (used_ == kMaxHandles) {
    fail(ErrorClass::kNoMem, "all {} handles of this kind are in use", kMaxHandles);
  }
  // Destructors give handles back, and must not need memory to do so.
  spare_.emplace_back();
  extend_to(used_);
  return first_handle(kind, used_ - 1);
}

void Registry::give_back(Handle handle) {
  vacate(handle);
  spare_[spares_++] = next_generation(handle);
}

void Registry::occupy(Label& label) { storage_[index_of(label.handle)] = &label; }

void Registry::vacate(Handle handle) { storage_[index_of(handle)] = &vacant_[handle % 2]; }

void Registry::vacate_all() {
  for (Handle index = 0; index < used_; ++index) vacate(index);
}

void Registry::extend_to(std::size_t index) {
  if (index < used_) return;
  if (const std::size_t size = std::bit_ceil(index + 2); size > storage_.size()) {
    std::vector<Label*> larger;
    larger.reserve(size);
    larger = storage_;
    while (larger.size() < size) larger.push_back(&vacant_[larger.size() % 2]);
    outgrown_.emplace_back().swap(storage_);
    storage_.swap(larger);
    std::atomic_ref(slots_).store(storage_.data(), std::memory_order_release);
    std::atomic_ref(mask_).store((size - 1) & (kMaxHandles - 1), std::memory_order_release);
  }
  used_ = index + 1;
}

[[gnu::flatten]] Object::~Object() {
  if (handle() != 0 && !predefined_) registry().give_back(handle());
}

void Object::take_predefined_handle(Handle handle) {
  Label::handle = handle;
  predefined_ = true;
}

void Object::predefine(Handle handle) {
  take_predefined_handle(handle);
  registry().reserve(handle);
  registry().occupy(*this);
  instance->predefined.emplace_back(*this);
}

[[gnu::flatten]] Handle Object::hand_out() {
  if (predefined_) return handle();
  Registry& own = registry();
  if (handle() == 0) Label::handle = own.take(kind_);
  // A thread without the lock may be reading a slot that it has already.
  if (&own.slot_for(handle()) != this) own.occupy(*this);
  ++handed_out_;
  retain();
  return handle();
}

void Object::take_back() {
  if (predefined_) return;
  if (--handed_out_ == 0) registry().vacate(handle());
  release();
}

Registry& Object::registry() const { return instance->registry(kind_); }

void Object::destroy() { delete this; }

}  // namespace railmpi::mpi
