#include "mpi/attributes.hpp"

#include "mpi/error_codes.hpp"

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
    : Object(kSpecies, *registry),
      owner(owner),
      on_copy(std::move(on_copy)),
      on_delete(std::move(on_delete)) {
  // Attributes outlive a freed key, and can still be read and deleted by it.
  keep_handle_after_free();
}

std::optional<void*> Attributed::attribute(const Keyval& key) const {
  for (const Attribute& attribute : attributes_) {
    if (attribute.key.get() == &key) return attribute.value;
  }
  return std::nullopt;
}

void Attributed::set_attribute(Keyval& key, void* value) {
  Ref<Keyval> held(key);
  delete_attribute(key);
  attributes_.push_back({std::move(held), value});
}

void Attributed::delete_attribute(Keyval& key) {
  const std::optional<void*> value = attribute(key);
  if (!value) return;
  const Ref<Keyval> held(key);
  if (key.on_delete) check_callback(key.on_delete(handle(), key.handle(), *value), "delete", key);
  std::erase_if(attributes_, [&](const Attribute& each) { return each.key.get() == &key; });
}

void Attributed::delete_attributes() {
  while (!attributes_.empty()) delete_attribute(*attributes_.back().key);
}

void Attributed::copy_attributes_from(const Attributed& original) {
  const std::vector<Attribute> attributes = original.attributes_;
  for (const auto& [key, value] : attributes) {
    if (!key->on_copy) continue;
    std::optional<void*> copy;
    const int code = key->on_copy(original.handle(), key->handle(), value, copy);
    if (code != 0) {
      // The delete callbacks need a handle to name this object by.
      hand_out();
      delete_attributes();
      take_back();
    }
    check_callback(code, "copy", *key);
    if (copy) attributes_.push_back({key, *copy});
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
