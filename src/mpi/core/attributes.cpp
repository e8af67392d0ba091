#include "mpi/core/attributes.hpp"

#include <algorithm>

#include "mpi/core/error_codes.hpp"

namespace railmpi::mpi {
namespace {

void check_callback(int code, std::string_view callback, const Keyval& key) {
  if (code == 0) return;
  throw CodedError(code, fmt::format("the {} callback of attribute key {:#x} returned {}", callback,
                                     key.handle(), code));
}

void refuse_predefined(const Keyval& key, std::string_view change) {
  if (key.predefined()) {
    fail(ErrorClass::kKeyval, "attribute key {:#x} is predefined, and cannot be {}", key.handle(),
         change);
  }
}

}  // namespace

Keyval::Keyval(Owner owner, CopyCallback on_copy, DeleteCallback on_delete)
    : Object(kSpecies), owner(owner), on_copy(std::move(on_copy)), on_delete(std::move(on_delete)) {
  // Attributes outlive a freed key, and can still be read and deleted by it.
  keep_handle_after_free();
}

const Attributed::Attribute* Attributed::entry_of(const Keyval& key) const {
  const auto found =
      std::ranges::find(attributes_, &key, [](auto& each) { return each.key.get(); });
  return found != attributes_.end() ? &*found : nullptr;
}

void Attributed::drop(const Keyval& key) {
  std::erase_if(attributes_, [&](const Attribute& each) { return each.key.get() == &key; });
}

std::optional<void*> Attributed::attribute(const Keyval& key) const {
  const Attribute* entry = entry_of(key);
  if (entry == nullptr) return std::nullopt;
  put_in_hand(entry->box);
  return entry->value;
}

void Attributed::set_attribute(Keyval& key, void* value) {
  const Ref<Attributed> self(*this);
  Attribute fresh{Ref(key), value, box_in_hand_at(value)};
  // Another thread may set it while the callback runs.
  while (entry_of(key) != nullptr) delete_attribute(key);
  attributes_.push_back(std::move(fresh));
}

void Attributed::delete_attribute(Keyval& key) {
  const Attribute* entry = entry_of(key);
  if (entry == nullptr) return;
  const Ref<Attributed> self(*this);
  const Attribute doomed = *entry;
  if (doomed.deletion != nullptr || !key.on_delete) return drop(key);

  const_cast<Attribute*>(entry)->deletion = &doomed;
  // Says whether the attribute is still there.
  const auto end_deletion = [&] {
    const auto found = std::ranges::find(attributes_, &doomed, &Attribute::deletion);
    if (found != attributes_.end()) found->deletion = nullptr;
    return found != attributes_.end();
  };
  put_in_hand(doomed.box);
  try {
    check_callback(key.on_delete(handle(), key.handle(), doomed.value), "delete", key);
  } catch (...) {
    end_deletion();
    throw;
  }
  if (end_deletion()) drop(key);
}

void Attributed::delete_attributes() {
  while (!attributes_.empty()) delete_attribute(*attributes_.back().key);
}

void Attributed::copy_attributes_from(const Attributed& original) {
  const Ref<Attributed> held(const_cast<Attributed&>(original));
  for (const Attribute& listed : std::vector(original.attributes_)) {
    // It may have been deleted or replaced during an earlier callback.
    const Attribute* entry = original.entry_of(*listed.key);
    if (entry == nullptr || entry->deletion != nullptr || !entry->key->on_copy) continue;
    const auto [key, value, box, deletion] = *entry;
    put_in_hand(box);
    std::optional<void*> copy;
    const int code = key->on_copy(original.handle(), key->handle(), value, copy);
    if (code != 0) {
      // The delete callbacks need a handle to name this object by.
      hand_out();
      delete_attributes();
      take_back();
    }
    check_callback(code, "copy", *key);
    if (copy) attributes_.push_back({key, *copy, *copy == value ? box : box_in_hand_at(*copy)});
  }
}

Ref<Keyval> comm_create_keyval(CopyCallback on_copy, DeleteCallback on_delete) {
  return make<Keyval>(Keyval::Owner::kComm, std::move(on_copy), std::move(on_delete));
}

Ref<Keyval> type_create_keyval(CopyCallback on_copy, DeleteCallback on_delete) {
  return make<Keyval>(Keyval::Owner::kType, std::move(on_copy), std::move(on_delete));
}

Ref<Keyval> win_create_keyval(CopyCallback on_copy, DeleteCallback on_delete) {
  return make<Keyval>(Keyval::Owner::kWin, std::move(on_copy), std::move(on_delete));
}

void free_keyval(Keyval& key) {
  refuse_predefined(key, "freed");
  // Some libraries free a key in its delete callback, and so once for each attribute.
  if (!std::exchange(key.freed, true)) key.take_back();
}

void set_attr(Attributed& object, Keyval& key, void* value) {
  refuse_predefined(key, "set");
  object.set_attribute(key, value);
}

std::optional<void*> get_attr(const Attributed& object, const Keyval& key) {
  return object.attribute(key);
}

void delete_attr(Attributed& object, Keyval& key) {
  refuse_predefined(key, "deleted");
  object.delete_attribute(key);
}

}  // namespace railmpi::mpi
