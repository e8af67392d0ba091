// Datatypes as the program holds them. src/datatype makes the type maps.
#pragma once

#include <string>
#include <string_view>
#include <tuple>

#include "base/objects/spares.hpp"
#include "datatype/types/constructors.hpp"
#include "mpi/core/attributes.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::mpi {

using datatype::Buffer;
using datatype::Count;
using datatype::Displacement;
using datatype::Numbers;
using datatype::TypePtr;

class Comm;

enum class TypeClass : std::uint8_t { kInteger, kReal, kComplex };

class Datatype final : public Attributed, public MadeInSpares<Datatype> {
 public:
  static constexpr Species kSpecies{HandleKind::kDatatype, ErrorClass::kType, "datatype"};

  explicit Datatype(TypePtr type) : Attributed(kSpecies), type(std::move(type)) {}

  void commit();
  bool committed() const { return committed_; }
  // The size of an element if the type is committed and its arrays are just their bytes; else 0.
  std::uint32_t plain_size() const { return plain_size_; }

  const TypePtr type;
  std::string name;
  // If it describes an array section: the datatype that the program gave.
  Ref<Datatype> given_with_section;

 private:
  std::uint32_t plain_size_ = 0;
  bool committed_ = false;
};

// A buffer of the program's.
struct Data {
  Buffer buffer;
  // Owns the buffer's layout, if it has one.
  Datatype* datatype = nullptr;

  // What an operation must hold if it outlasts its call.
  Ref<Datatype> keep() const { return buffer.contiguous() ? Ref<Datatype>() : Ref(*datatype); }
  // How many elements it has, if they hold anything.
  Count count() const { return *datatype->type->count_in(static_cast<Count>(buffer.size)); }
};

[[noreturn, gnu::cold]] void refuse_address(std::string_view name, const void* base,
                                            std::size_t size);
// Throws if there is data at or near the null address. A null base is right only as MPI_BOTTOM,
// with a type made of absolute addresses.
[[gnu::always_inline]] inline void check_address(const auto& name, const void* base, Count count,
                                                 const datatype::Type& type) {
  // Linux maps nothing below this address.
  constexpr std::uintptr_t kFirstMappedAddress = 4096;
  const std::byte* first = datatype::displaced(base, type.true_lower_bound());
  if (reinterpret_cast<std::uintptr_t>(first) < kFirstMappedAddress && count > 0 && type.size() > 0)
    refuse_address(name, base, type.packed_size(count));
}

void predefine_datatype(Handle, datatype::Predefined);
Datatype& named_datatype(datatype::Predefined);
// The predefined datatype if the type is one, and else a new one.
Ref<Datatype> datatype_for(TypePtr);

TypePtr type_create_subarray(Numbers sizes, Numbers subsizes, Numbers starts, int order,
                             const TypePtr& old, datatype::Form);
TypePtr type_create_darray(int processes, int rank, Numbers sizes, Numbers distributions,
                           Numbers arguments, Numbers grid, int order, const TypePtr& old,
                           datatype::Form);
Ref<Datatype> type_dup(const Datatype&);
TypePtr type_match_size(TypeClass, int size);
// The same arguments give the same datatype, which counts as predefined.
Ref<Datatype> type_create_f90_integer(int range);
Ref<Datatype> type_create_f90_real(int precision, int range);
Ref<Datatype> type_create_f90_complex(int precision, int range);
// Empty if no pair has these parts.
Ref<Datatype> type_get_value_index(const Datatype& value, const Datatype& index);
void type_commit(Datatype&);
void type_free(Datatype&);

inline Count type_size(const Datatype& datatype) { return datatype.type->size(); }
inline Displacement type_extent(const Datatype& datatype) { return datatype.type->extent(); }
inline Displacement type_lb(const Datatype& datatype) { return datatype.type->lower_bound(); }
inline Displacement type_ub(const Datatype& datatype) {
  return datatype.type->shape().bounds.upper;
}
// The lower bound and the extent.
inline std::pair<Displacement, Displacement> type_get_extent(const Datatype& datatype) {
  return {type_lb(datatype), type_extent(datatype)};
}
inline std::pair<Displacement, Displacement> type_get_true_extent(const Datatype& datatype) {
  return {datatype.type->true_lower_bound(), datatype.type->true_extent()};
}
void type_set_name(Datatype&, std::string_view name);
std::string_view type_get_name(const Datatype&);

// The lengths of the arrays of the contents, and the arrays, in the order of MPI's parameters.
using Counts = std::vector<Count>;
std::tuple<Count, Count, Count, datatype::Combiner> type_get_envelope(const Datatype&);
std::tuple<Count, Count, Count, Count, datatype::Combiner> type_get_envelope_c(const Datatype&);
std::tuple<Counts, Counts, std::vector<TypePtr>> type_get_contents(const Datatype&);
std::tuple<Counts, Counts, Counts, std::vector<TypePtr>> type_get_contents_c(const Datatype&);

inline Displacement get_address(const void* location) {
  return reinterpret_cast<Displacement>(location);
}
// Addresses wrap around, which signed numbers may not.
inline Displacement aint_add(Displacement base, Displacement distance) {
  return static_cast<Displacement>(static_cast<std::uint64_t>(base) + distance);
}
inline Displacement aint_diff(Displacement left, Displacement right) {
  return static_cast<Displacement>(static_cast<std::uint64_t>(left) - right);
}

inline Count get_count(const Status& status, const Datatype& datatype) {
  return datatype.type->count_in(static_cast<Count>(status.size)).value_or(kUndefined);
}
Count get_elements(const Status&, const Datatype&);
Status status_set_elements(Status, const Datatype&, Count elements);

// These two return the new position.
Count pack(const Data&, MutableBytes packed, Count position, const Comm&);
Count unpack(ByteView packed, Count position, const Data&, const Comm&);
inline Count pack_size(Count count, const Datatype& datatype, const Comm& /*comm*/) {
  return static_cast<Count>(datatype.type->packed_size(count));
}
Count pack_external(std::string_view representation, const Data&, MutableBytes packed,
                    Count position);
Count unpack_external(std::string_view representation, ByteView packed, Count position,
                      const Data&);
Count pack_external_size(std::string_view representation, Count count, const Datatype&);

}  // namespace railmpi::mpi
