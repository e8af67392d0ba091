#include "mpi/core/object.hpp"

#include <bit>

#include "mpi/core/instance.hpp"

namespace railmpi::mpi {

Handle Registry::take(HandleKind kind) {
  if (!spare_.empty()) {
    const Handle handle = spare_.back();
    spare_.pop_back();
    return handle;
  }
  if (used_ == kMaxHandles) {
    fail(ErrorClass::kNoMem, "all {} handles of this kind are in use", kMaxHandles);
  }
  extend_to(used_);
  // Destructors give handles back, and must not need memory to do so.
  spare_.reserve(storage_.size());
  return first_handle(kind, used_ - 1);
}

void Registry::give_back(Handle handle) {
  vacate(handle);
  spare_.push_back(next_generation(handle));
}

void Registry::occupy(Label& label) {
  extend_to(index_of(label.handle));
  storage_[index_of(label.handle)] = &label;
}

void Registry::vacate(Handle handle) { storage_[index_of(handle)] = &vacant_[handle % 2]; }

void Registry::vacate_all() {
  for (Handle index = 0; index < used_; ++index) vacate(index);
}

void Registry::extend_to(std::size_t index) {
  if (index < used_) return;
  const std::size_t size = std::bit_ceil(index + 2);
  storage_.reserve(size);
  while (storage_.size() < size) storage_.push_back(&vacant_[storage_.size() % 2]);
  slots_ = storage_.data();
  mask_ = (size - 1) & (kMaxHandles - 1);
  used_ = index + 1;
}

Object::~Object() {
  if (handle() != 0 && !predefined_) registry().give_back(handle());
}

void Object::take_predefined_handle(Handle handle) {
  Label::handle = handle;
  predefined_ = true;
}

void Object::predefine(Handle handle) {
  take_predefined_handle(handle);
  registry().occupy(*this);
  instance->predefined.emplace_back(*this);
}

Handle Object::hand_out() {
  if (predefined_) return handle();
  if (handle() == 0) Label::handle = registry().take(kind_);
  registry().occupy(*this);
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
