// MPI's datatype constructors. Each checks its arguments and records them in the type's contents.
// Arrays that are given together have the same length.
#pragma once

#include <span>

#include "datatype/types/type.hpp"

namespace railmpi::datatype {

// Whether the program called the large-count form, whose contents are arranged differently. The
// other keeps its counts as ints.
enum class Form : std::uint8_t { kInt, kLarge };

TypePtr make_predefined(Predefined);
TypePtr make_dup(const TypePtr& old);
// The same type map with other contents, as MPI_Type_create_f90_real and its kin need.
TypePtr make_alias(const TypePtr& old, Combiner, Numbers integers);
TypePtr make_resized(const TypePtr& old, Displacement lower_bound, Displacement extent,
                     Form = Form::kInt);

TypePtr make_contiguous(Count count, const TypePtr& old, Form = Form::kInt);
TypePtr make_vector(Count count, Count block_length, Count stride, const TypePtr& old,
                    Form = Form::kInt);
TypePtr make_hvector(Count count, Count block_length, Displacement stride, const TypePtr& old,
                     Form = Form::kInt);
TypePtr make_indexed(Numbers block_lengths, Numbers displacements, const TypePtr& old,
                     Form = Form::kInt);
TypePtr make_hindexed(Numbers block_lengths, Numbers displacements, const TypePtr& old,
                      Form = Form::kInt);
TypePtr make_indexed_block(Count block_length, Numbers displacements, const TypePtr& old,
                           Form = Form::kInt);
TypePtr make_hindexed_block(Count block_length, Numbers displacements, const TypePtr& old,
                            Form = Form::kInt);
TypePtr make_struct(Numbers block_lengths, Numbers displacements, std::span<const TypePtr> types,
                    Form = Form::kInt);

// The values that an ABI gives to the constants of the two array constructors. The defaults are the
// standard ABI's.
struct ArrayConstants {
  int order_c = 12;
  int order_fortran = 15;
  int distribute_none = 16;
  int distribute_block = 17;
  int distribute_cyclic = 18;
  int default_argument = 19;
};

struct Subarray {
  Numbers sizes;
  Numbers subsizes;
  Numbers starts;
  int order = 0;
};

struct Darray {
  int processes = 0;
  int rank = 0;
  Numbers sizes;
  Numbers distributions;
  Numbers arguments;
  Numbers grid;
  int order = 0;
};

TypePtr make_subarray(const Subarray&, const TypePtr& old, const ArrayConstants& = {},
                      Form = Form::kInt);
TypePtr make_darray(const Darray&, const TypePtr& old, const ArrayConstants& = {},
                    Form = Form::kInt);

}  // namespace railmpi::datatype
