// Values that the program hangs on communicators, datatypes and windows.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "mpi/core/box.hpp"
#include "mpi/core/dialect.hpp"
#include "mpi/core/object.hpp"

namespace railmpi::mpi {

// The entry layer wraps the program's functions in these. Each returns an error code, and may be
// empty. A copy callback leaves `copy` empty if the duplicate is not to have the attribute.
using CopyCallback =
    std::function<int(Handle owner, Handle key, void* value, std::optional<void*>& copy)>;
using DeleteCallback = std::function<int(Handle owner, Handle key, void* value)>;

class Keyval final : public Object {
 public:
  static constexpr Species kSpecies{HandleKind::kKeyval, ErrorClass::kKeyval, "attribute key"};

  enum class Owner : std::uint8_t { kComm, kType, kWin };

  explicit Keyval(CommKey key) : Object(kSpecies), builtin(key) {}
  Keyval(Owner owner, CopyCallback on_copy, DeleteCallback on_delete);

  const Owner owner = Owner::kComm;
  const std::optional<CommKey> builtin;
  const CopyCallback on_copy;
  const DeleteCallback on_delete;
  bool freed = false;
};

// An object that can have attributes. A callback may change them while it runs, and so may other
// threads. Each value still goes to its delete callback only once.
class Attributed : public Object {
 public:
  std::optional<void*> attribute(const Keyval&) const;
  void set_attribute(Keyval&, void* value);
  void delete_attribute(Keyval&);
  // Deletes the newest first. If a callback fails, its attribute and the older ones stay.
  void delete_attributes();
  // If a callback fails, the copies made so far are deleted.
  void copy_attributes_from(const Attributed&);

 protected:
  using Object::Object;

 private:
  struct Attribute {
    Ref<Keyval> key;
    void* value;
    // If the value is the address of one.
    Box box;
    // Set while its delete callback runs: it stands for that call of it.
    const void* deletion = nullptr;
  };

  const Attribute* entry_of(const Keyval&) const;
  void drop(const Keyval&);

  std::vector<Attribute> attributes_;
};

Ref<Keyval> comm_create_keyval(CopyCallback, DeleteCallback);
Ref<Keyval> type_create_keyval(CopyCallback, DeleteCallback);
Ref<Keyval> win_create_keyval(CopyCallback, DeleteCallback);
void free_keyval(Keyval&);
void set_attr(Attributed&, Keyval&, void* value);
std::optional<void*> get_attr(const Attributed&, const Keyval&);
void delete_attr(Attributed&, Keyval&);

}  // namespace railmpi::mpi
