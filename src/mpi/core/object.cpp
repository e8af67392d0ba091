#include "mpi/core/object.hpp"

#include <bit>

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

void Registry::vacate(Handle handle) { storage_[index_of(handle)] = &vacant[handle % 2]; }

void Registry::vacate_all() {
  for (Handle index = 0; index < used_; ++index) vacate(index);
}

void Registry::extend_to(std::size_t index) {
  if (index < used_) return;
  const std::size_t size = std::bit_ceil(index + 2);
  storage_.reserve(size);
  while (storage_.size() < size) storage_.push_back(&vacant[storage_.size() % 2]);
  slots_ = storage_.data();
  mask_ = (size - 1) & (kMaxHandles - 1);
  used_ = index + 1;
}

Object::~Object() {
  if (handle() != 0) registry_.give_back(handle());
}

void Object::predefine(Handle handle) {
  Label::handle = handle;
  registry_.occupy(*this);
  predefined_ = true;
  retain();
}

Handle Object::hand_out() {
  if (predefined_) return handle();
  if (handle() == 0) Label::handle = registry_.take(kind_);
  registry_.occupy(*this);
  ++handed_out_;
  retain();
  return handle();
}

void Object::take_back() {
  if (predefined_) return;
  if (--handed_out_ == 0) registry_.vacate(handle());
  release();
}

void Object::destroy() { delete this; }

}  // namespace railmpi::mpi
