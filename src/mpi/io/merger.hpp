// Reductions of the records that a file's ranks compare, so that no rank holds one for each other.
#pragma once

#include <span>

#include "collective/collectives.hpp"
#include "datatype/types/constructors.hpp"
#include "mpi/datatype/datatypes.hpp"

namespace railmpi::mpi::file {

using collective::Schedule;

// A record has `merge(later)`, and `kCommutative` says if the ranks may be taken in any order. This
// and the records outlive the schedule.
template <Plain Record>
class Merger {
 public:
  // Leaves the result in place of each rank's own.
  void plan_allreduce(Schedule& schedule, std::span<Record> records) const {
    collective::allreduce(schedule, {{}, records.data(), reduction()}, std::ssize(records));
  }
  void plan_scan(Schedule& schedule, Record& record) const {
    collective::scan(schedule, {{}, &record, reduction()}, 1);
  }

 private:
  static void merge(const datatype::UserFunction& /*function*/, const void* in, void* inout,
                    datatype::Count count) {
    for (std::size_t at = 0; at < count * sizeof(Record); at += sizeof(Record)) {
      Record earlier;
      Record later;
      std::memcpy(&earlier, static_cast<const std::byte*>(in) + at, sizeof earlier);
      std::memcpy(&later, static_cast<const std::byte*>(inout) + at, sizeof later);
      earlier.merge(later);
      std::memcpy(static_cast<std::byte*>(inout) + at, &earlier, sizeof earlier);
    }
  }
  datatype::Reduction reduction() const {
    return {datatype::UserFunction{.invoke = merge, .commutative = Record::kCommutative}, *type_};
  }

  TypePtr type_ =
      datatype::make_contiguous(sizeof(Record), named_datatype(datatype::Predefined::kByte).type);
};

// Leaves the least of all the ranks' numbers in place of each.
inline void plan_least(Schedule& schedule, std::int64_t& number) {
  const datatype::Type& type = *named_datatype(datatype::Predefined::kInt64T).type;
  collective::allreduce(schedule, {{}, &number, {datatype::Operation::kMin, type}}, 1);
}

}  // namespace railmpi::mpi::file
