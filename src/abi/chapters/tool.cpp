#include "abi/chapters/tool.hpp"

#include <algorithm>

namespace railmpi::abi::tool {
namespace {

using mpi::tool::catalogue;
using mpi::tool::Category;
using mpi::tool::Control;
using mpi::tool::Counter;
using mpi::tool::entry_at;
using mpi::tool::Enumeration;
using mpi::tool::index_named;
using mpi::tool::Refusal;
using mpi::tool::Refused;

int code_of(Refusal refusal) {
  switch (refusal) {
    case Refusal::kNotInitialized: return MPI_T_ERR_NOT_INITIALIZED;
    case Refusal::kInvalidIndex: return MPI_T_ERR_INVALID_INDEX;
    case Refusal::kInvalidSession: return MPI_T_ERR_INVALID_SESSION;
    case Refusal::kInvalidHandle: return MPI_T_ERR_INVALID_HANDLE;
    case Refusal::kInvalidName: return MPI_T_ERR_INVALID_NAME;
    case Refusal::kSetNotNow: return MPI_T_ERR_CVAR_SET_NOT_NOW;
    case Refusal::kSetNever: return MPI_T_ERR_CVAR_SET_NEVER;
    case Refusal::kInvalid: break;
  }
  return MPI_T_ERR_INVALID;
}

MPI_T_enum enumeration_of(const Control& control) {
  return control.enumerated() ? handle<MPI_T_enum>(ticket(&control.choices)) : MPI_T_ENUM_NULL;
}

int class_of(const Counter& counter) {
  return counter.unit == Counter::Unit::kBytes ? MPI_T_PVAR_CLASS_AGGREGATE
                                               : MPI_T_PVAR_CLASS_COUNTER;
}

template <typename T>
int length_of(const std::vector<T>& entries) {
  return static_cast<int>(entries.size());
}

template <typename T>
T value_at(const void* place) {
  T value{};
  std::memcpy(&value, place, sizeof value);
  return value;
}

template <typename T>
void put_value(void* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

void list_members(const std::vector<int>& members, std::span<int> room) {
  std::copy_n(members.begin(), std::min(members.size(), room.size()), room.begin());
}

const Category& category_at(int index) { return entry_at(catalogue().categories, index); }

}  // namespace

int code_of_exception() {
  try {
    throw;
  } catch (const Refused& refused) {
    return code_of(refused.refusal);
  } catch (const std::bad_alloc&) {
    return MPI_T_ERR_MEMORY;
  } catch (const std::exception&) {
    return MPI_T_ERR_INVALID;
  }
}

void offer_text(char* target, Text value, int* room) {
  if (room == nullptr) return;
  if (target != nullptr && *room > 0) {
    store_text(target, value, *room, room);
  } else {
    *room = static_cast<int>(value.size());
  }
  ++*room;
}

const Enumeration& enumeration(MPI_T_enum wanted) {
  for (const Control& control : catalogue().controls) {
    if (control.enumerated() && enumeration_of(control) == wanted) return control.choices;
  }
  no_such_handle();
}

std::pair<int, Text> enum_get_info(const Enumeration& choices) {
  return {length_of(choices.items), choices.name};
}

std::pair<int, Text> enum_get_item(const Enumeration& choices, int index) {
  return {index, entry_at(choices.items, index)};
}

int cvar_get_num() { return length_of(catalogue().controls); }

int cvar_get_index(Text name) { return index_named(catalogue().controls, name); }

std::tuple<Text, int, MPI_Datatype, MPI_T_enum, Text, int, int> cvar_get_info(int index) {
  const Control& control = entry_at(catalogue().controls, index);
  return {control.name,
          control.tunable != nullptr ? MPI_T_VERBOSITY_TUNER_DETAIL : MPI_T_VERBOSITY_USER_BASIC,
          control.enumerated() ? MPI_INT : MPI_CHAR,
          enumeration_of(control),
          control.description,
          MPI_T_BIND_NO_OBJECT,
          control.writable ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_READONLY};
}

std::pair<Ticket, int> cvar_handle_alloc(int index) {
  const Ticket made = mpi::tool::cvar_handle_alloc(index);
  return {made, mpi::tool::control_of(made).enumerated() ? 1 : Control::kTextRoom};
}

void cvar_read(Ticket which, void* value) {
  const Control& control = mpi::tool::control_of(which);
  if (control.enumerated()) return put_value(value, control.choice());
  store_text(static_cast<char*>(value), control.text(), Control::kTextRoom);
}

void cvar_write(Ticket which, const void* value) {
  const Control& control = mpi::tool::control_of(which);
  if (control.enumerated()) return control.set_choice(value_at<int>(value));
  const auto* text = static_cast<const char*>(value);
  control.set_text({text, strnlen(text, Control::kTextRoom)});
}

int pvar_get_num() { return length_of(catalogue().counters); }

int pvar_get_index(Text name, int its_class) {
  const int index = index_named(catalogue().counters, name);
  if (class_of(catalogue().counters[index]) != its_class) no_such_name(name);
  return index;
}

std::tuple<Text, int, int, MPI_Datatype, MPI_T_enum, Text, int, int, int, int> pvar_get_info(
    int index) {
  const Counter& counter = entry_at(catalogue().counters, index);
  return {
      counter.name,     MPI_T_VERBOSITY_USER_BASIC, class_of(counter),    MPI_UNSIGNED_LONG_LONG,
      MPI_T_ENUM_NULL,  counter.description,        MPI_T_BIND_NO_OBJECT,
      /*readonly*/ 0,
      /*continuous*/ 0,
      /*atomic*/ 1};
}

std::pair<Ticket, int> pvar_handle_alloc(Ticket session, int index) {
  return {mpi::tool::pvar_handle_alloc(session, index), 1};
}

void pvar_read(Ticket session, Ticket which, void* value) {
  put_value(value, mpi::tool::meter_of(session, which).read());
}

void pvar_readreset(Ticket session, Ticket which, void* value) {
  put_value(value, mpi::tool::meter_of(session, which).exchange(0));
}

void pvar_write(Ticket session, Ticket which, const void* value) {
  mpi::tool::meter_of(session, which).exchange(value_at<std::uint64_t>(value));
}

int category_get_num() { return length_of(catalogue().categories); }

int category_get_index(Text name) { return index_named(catalogue().categories, name); }

std::tuple<Text, Text, int, int, int> category_get_info(int index) {
  const Category& category = category_at(index);
  return {category.name, category.description, length_of(category.controls),
          length_of(category.counters), 0};
}

int category_get_num_events(int index) {
  category_at(index);
  return 0;
}

void category_get_cvars(int index, std::span<int> room) {
  list_members(category_at(index).controls, room);
}

void category_get_pvars(int index, std::span<int> room) {
  list_members(category_at(index).counters, room);
}

void category_get_nothing(int index, std::span<int> /*room*/) { category_at(index); }

void no_such_index() { throw Refused(Refusal::kInvalidIndex); }

void no_such_name(Text /*name*/) { throw Refused(Refusal::kInvalidName); }

void no_such_handle() { throw Refused(Refusal::kInvalidHandle); }

}  // namespace railmpi::abi::tool
