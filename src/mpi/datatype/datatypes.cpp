#include "mpi/datatype/datatypes.hpp"

#include <array>
#include <limits>

#include "base/text.hpp"
#include "datatype/pack/external32.hpp"
#include "datatype/types/pairs.hpp"
#include "datatype/types/stored.hpp"
#include "mpi/core/dialect.hpp"
#include "mpi/core/instance.hpp"

namespace railmpi::mpi {
namespace {

using datatype::Combiner;
using datatype::Predefined;

void refuse_large_counts(const Datatype& datatype) {
  if (!datatype.type->contents().large_counts.empty()) {
    fail(ErrorClass::kType, "datatype {:#x} has large counts, so it needs the _c form of this call",
         datatype.handle());
  }
}

Counts copy_of(const auto& numbers) { return Counts(numbers.begin(), numbers.end()); }

// The part of `packed` that `size` bytes at `position` take.
template <typename Span>
Span packed_part(Span packed, Count position, std::size_t size) {
  if (position < 0 || static_cast<std::size_t>(position) > packed.size()) {
    fail(ErrorClass::kArg, "position {} is outside a buffer of {} bytes", position, packed.size());
  }
  if (size > packed.size() - position) {
    fail(ErrorClass::kTruncate, "{} bytes at position {} pass the end of a buffer of {}", size,
         position, packed.size());
  }
  return packed.subspan(position, size);
}

// A kind of Fortran number, with its decimal precision and exponent range.
struct FortranKind {
  int precision;
  int range;
  Predefined real;
  Predefined complex;
};

constexpr std::array<FortranKind, 4> kRealKinds{{
    {6, 37, Predefined::kReal4, Predefined::kComplex8},
    {15, 307, Predefined::kReal8, Predefined::kComplex16},
    {std::numeric_limits<long double>::digits10, -std::numeric_limits<long double>::min_exponent10,
     Predefined::kLongDouble, Predefined::kCLongDoubleComplex},
    {33, 4931, Predefined::kReal16, Predefined::kComplex32},
}};

constexpr std::array<std::pair<int, Predefined>, 5> kIntegerRanges{{
    {2, Predefined::kInteger1},
    {4, Predefined::kInteger2},
    {9, Predefined::kInteger4},
    {18, Predefined::kInteger8},
    {38, Predefined::kInteger16},
}};

// MPI_UNDEFINED is negative, so every kind meets it.
const FortranKind& real_kind(int precision, int range) {
  if (precision == kUndefined && range == kUndefined) {
    fail(ErrorClass::kArg, "the precision and the range are both MPI_UNDEFINED");
  }
  for (const FortranKind& kind : kRealKinds) {
    if (precision <= kind.precision && range <= kind.range) return kind;
  }
  fail(ErrorClass::kArg, "no real type has a precision of {} and a range of {}", precision, range);
}

Ref<Datatype> fortran_datatype(Combiner combiner, const Counts& arguments, Predefined id) {
  Ref<Datatype>& made = instance->fortran_datatypes[{combiner, arguments}];
  if (!made) {
    made = make<Datatype>(datatype::make_alias(named_datatype(id).type, combiner, arguments));
    made->commit();
    made->predefine(made->hand_out());
  }
  return made;
}

// Empty if the type is not one.
[[gnu::noinline]] Ref<Datatype> predefined_datatype_for(const datatype::Type& type) {
  if (const auto id = type.predefined()) return Ref(named_datatype(*id));
  const datatype::Contents& contents = type.contents();
  if (contents.combiner == Combiner::kF90Integer || contents.combiner == Combiner::kF90Real ||
      contents.combiner == Combiner::kF90Complex) {
    return fortran_datatype(contents.combiner, copy_of(contents.integers), *type.shape().basic);
  }
  return {};
}

}  // namespace

void Datatype::commit() {
  committed_ = true;
  if (type->dense() && type->true_lower_bound() == 0 &&
      type->size() <= std::numeric_limits<std::uint32_t>::max()) {
    plain_size_ = static_cast<std::uint32_t>(type->size());
  }
}

void refuse_address(std::string_view name, const void* base, std::size_t size) {
  fail(ErrorClass::kBuffer, "{} is {}, but should hold {} bytes", name, base, size);
}

void predefine_datatype(Handle handle, Predefined id) {
  const Ref<Datatype> made = make<Datatype>(datatype::make_predefined(id));
  made->name = datatype::describe(id).name;
  made->commit();
  made->predefine(handle);
  instance->named_datatypes.at(static_cast<std::size_t>(id)) = made.get();
}

Datatype& named_datatype(Predefined id) {
  return *instance->named_datatypes.at(static_cast<std::size_t>(id));
}

[[gnu::flatten]] Ref<Datatype> datatype_for(TypePtr type) {
  if (type->contents().types.empty()) [[unlikely]] {
    if (Ref<Datatype> known = predefined_datatype_for(*type)) return known;
  }
  return make<Datatype>(std::move(type));
}

TypePtr type_create_subarray(Numbers sizes, Numbers subsizes, Numbers starts, int order,
                             const TypePtr& old, datatype::Form form) {
  return datatype::make_subarray({sizes, subsizes, starts, order}, old, dialect().arrays, form);
}

TypePtr type_create_darray(int processes, int rank, Numbers sizes, Numbers distributions,
                           Numbers arguments, Numbers grid, int order, const TypePtr& old,
                           datatype::Form form) {
  return datatype::make_darray({processes, rank, sizes, distributions, arguments, grid, order}, old,
                               dialect().arrays, form);
}

Ref<Datatype> type_dup(const Datatype& old) {
  Ref<Datatype> copy = make<Datatype>(datatype::make_dup(old.type));
  if (old.committed()) copy->commit();
  copy->copy_attributes_from(old);
  return copy;
}

TypePtr type_match_size(TypeClass type_class, int size) {
  using enum Predefined;
  const std::vector<Predefined> sized[] = {
      {kInteger1, kInteger2, kInteger4, kInteger8, kInteger16},
      {kReal2, kReal4, kReal8, kReal16},
      {kComplex4, kComplex8, kComplex16, kComplex32},
  };
  for (const Predefined id : sized[static_cast<std::size_t>(type_class)]) {
    if (named_datatype(id).type->size() == size) return named_datatype(id).type;
  }
  fail(ErrorClass::kArg, "no type of this class has a size of {}", size);
}

Ref<Datatype> type_create_f90_integer(int range) {
  if (range == kUndefined) fail(ErrorClass::kArg, "the range is MPI_UNDEFINED");
  for (const auto& [most, id] : kIntegerRanges) {
    if (range <= most) return fortran_datatype(Combiner::kF90Integer, {range}, id);
  }
  fail(ErrorClass::kArg, "no integer type has a range of {}", range);
}

Ref<Datatype> type_create_f90_real(int precision, int range) {
  return fortran_datatype(Combiner::kF90Real, {precision, range}, real_kind(precision, range).real);
}

Ref<Datatype> type_create_f90_complex(int precision, int range) {
  return fortran_datatype(Combiner::kF90Complex, {precision, range},
                          real_kind(precision, range).complex);
}

Ref<Datatype> type_get_value_index(const Datatype& value, const Datatype& index) {
  for (const datatype::Pair& pair : datatype::kPairs) {
    if (value.type->predefined() == pair.value && index.type->predefined() == pair.index) {
      return Ref(named_datatype(pair.id));
    }
  }
  return {};
}

void type_commit(Datatype& datatype) { datatype.commit(); }

void type_free(Datatype& datatype) {
  if (datatype.predefined()) {
    // Programs free what MPI_Type_create_f90_real and its kin have made, and MPICH lets them.
    if (!datatype.type->predefined()) return;
    fail(ErrorClass::kType, "{} is predefined, and cannot be freed",
         datatype::describe(*datatype.type->shape().basic).name);
  }
  const Ref<Datatype> held(datatype);
  datatype.delete_attributes();
  datatype.take_back();
}

void type_set_name(Datatype& datatype, std::string_view name) { datatype.name = name; }

std::string_view type_get_name(const Datatype& datatype) { return datatype.name; }

std::tuple<Count, Count, Count, datatype::Combiner> type_get_envelope(const Datatype& datatype) {
  refuse_large_counts(datatype);
  const auto [integers, addresses, large_counts, types, combiner] = type_get_envelope_c(datatype);
  return {integers, addresses, types, combiner};
}

std::tuple<Count, Count, Count, Count, datatype::Combiner> type_get_envelope_c(
    const Datatype& datatype) {
  const datatype::Contents& contents = datatype.type->contents();
  return {std::ssize(contents.integers), std::ssize(contents.addresses),
          std::ssize(contents.large_counts), std::ssize(contents.types), contents.combiner};
}

std::tuple<Counts, Counts, std::vector<TypePtr>> type_get_contents(const Datatype& datatype) {
  refuse_large_counts(datatype);
  auto [integers, addresses, large_counts, types] = type_get_contents_c(datatype);
  return {std::move(integers), std::move(addresses), std::move(types)};
}

std::tuple<Counts, Counts, Counts, std::vector<TypePtr>> type_get_contents_c(
    const Datatype& datatype) {
  if (const auto id = datatype.type->predefined()) {
    fail(ErrorClass::kType, "{} is predefined, and has no contents", datatype::describe(*id).name);
  }
  const datatype::Contents& contents = datatype.type->contents();
  return {copy_of(contents.integers),
          copy_of(contents.addresses),
          copy_of(contents.large_counts),
          {contents.types.begin(), contents.types.end()}};
}

Count get_elements(const Status& status, const Datatype& datatype) {
  return datatype.type->basic_elements_in(static_cast<Count>(status.size)).value_or(kUndefined);
}

Status status_set_elements(Status status, const Datatype& datatype, Count elements) {
  status.size = datatype.type->size_of_basic_elements(elements);
  return status;
}

Count pack(const Data& data, MutableBytes packed, Count position, const Comm& /*comm*/) {
  const MutableBytes part = packed_part(packed, position, data.buffer.size);
  data.buffer.pack(0, part);
  return position + std::ssize(part);
}

Count unpack(ByteView packed, Count position, const Data& data, const Comm& /*comm*/) {
  const ByteView part = packed_part(packed, position, data.buffer.size);
  data.buffer.unpack(0, part);
  return position + std::ssize(part);
}

Count pack_external(std::string_view representation, const Data& data, MutableBytes packed,
                    Count position) {
  const Count size = pack_external_size(representation, data.count(), *data.datatype);
  datatype::to_external32(*data.datatype->type, data.buffer,
                          packed_part(packed, position, size).data());
  return position + size;
}

Count unpack_external(std::string_view representation, ByteView packed, Count position,
                      const Data& data) {
  const Count size = pack_external_size(representation, data.count(), *data.datatype);
  datatype::from_external32(*data.datatype->type, packed_part(packed, position, size).data(),
                            data.buffer, static_cast<Count>(data.buffer.size));
  return position + size;
}

Count pack_external_size(std::string_view representation, Count count, const Datatype& datatype) {
  if (representation != "external32") {
    fail(ErrorClass::kUnsupportedDatarep, "data are packed in 'external32', not in {}",
         in_quotes(representation));
  }
  const TypePtr stored =
      datatype::stored_form(datatype.type, datatype::external32_size, dialect().arrays);
  return static_cast<Count>(stored->packed_size(count));
}

}  // namespace railmpi::mpi
