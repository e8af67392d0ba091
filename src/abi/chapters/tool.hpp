// What the entry points of api/functions/tool.txt use.
#pragma once

#include <tuple>

#include "abi/entry.hpp"
#include "mpi/tool/interface.hpp"

namespace railmpi::abi::tool {

using mpi::tool::Ticket;
using Text = std::string_view;

// The code for the exception that is being handled.
int code_of_exception();

template <typename T>
Ticket ticket(T* handle) {
  return reinterpret_cast<Ticket>(handle);
}

inline Ticket ticket(MPI_T_pvar_handle handle) {
  return handle == MPI_T_PVAR_ALL_HANDLES ? mpi::tool::kAllHandles
                                          : reinterpret_cast<Ticket>(handle);
}

template <typename CHandle>
CHandle handle(Ticket ticket) {
  return reinterpret_cast<CHandle>(ticket);  // NOLINT(performance-no-int-to-ptr)
}

template <typename T>
void offer(T* target, std::type_identity_t<T> value) {
  if (target != nullptr) *target = value;
}

// Stores as much as fits, and sets `room` to the length stored or, if none was, to that needed.
void offer_text(char* target, Text value, int* room);

// Each of the functions that describe something returns its outputs in the order of MPI's.
const mpi::tool::Enumeration& enumeration(MPI_T_enum);
std::pair<int, Text> enum_get_info(const mpi::tool::Enumeration&);
std::pair<int, Text> enum_get_item(const mpi::tool::Enumeration&, int index);

int cvar_get_num();
int cvar_get_index(Text name);
std::tuple<Text, int, MPI_Datatype, MPI_T_enum, Text, int, int> cvar_get_info(int index);
std::pair<Ticket, int> cvar_handle_alloc(int index);
void cvar_read(Ticket, void* value);
void cvar_write(Ticket, const void* value);

int pvar_get_num();
int pvar_get_index(Text name, int its_class);
std::tuple<Text, int, int, MPI_Datatype, MPI_T_enum, Text, int, int, int, int> pvar_get_info(
    int index);
std::pair<Ticket, int> pvar_handle_alloc(Ticket session, int index);
void pvar_read(Ticket session, Ticket, void* value);
void pvar_readreset(Ticket session, Ticket, void* value);
void pvar_write(Ticket session, Ticket, const void* value);

int category_get_num();
int category_get_index(Text name);
std::tuple<Text, Text, int, int, int> category_get_info(int index);
int category_get_num_events(int index);
void category_get_cvars(int index, std::span<int> room);
void category_get_pvars(int index, std::span<int> room);
// No category holds events or other categories.
void category_get_nothing(int index, std::span<int> room);

inline int none() { return 0; }
[[noreturn]] void no_such_index();
[[noreturn]] void no_such_name(Text);
[[noreturn]] void no_such_handle();

}  // namespace railmpi::abi::tool
