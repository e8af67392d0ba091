// The bytes of a file that one rank sees, as a stream: its filetype, tiled from a displacement.
#pragma once

#include <string>

#include "mpi/io/representation.hpp"
#include "mpi/storage/storage.hpp"

namespace railmpi::mpi::file {

// Never changes, so an access that is under way can keep the one that it began with.
class View {
 public:
  // Throws if MPI does not allow these types. Only a file that is not `writable` may have overlaps.
  View(Offset displacement, TypePtr etype, TypePtr filetype, std::string_view representation_name,
       bool writable);

  TypePtr stored(const TypePtr& type) const {
    return representation != nullptr ? representation->stored(type) : type;
  }
  // The size of an etype in the file, which is the unit of positions.
  Count unit() const { return unit_; }
  bool empty() const { return tile_->size() == 0; }
  bool contiguous() const { return tile_->dense(); }

  // How long the filetype's runs are, on average.
  Count mean_run() const { return tile_->size() / std::max<Count>(layout_.pattern()->runs(), 1); }

  // The part of the stream that `size` bytes at a position take. Throws if no file can hold it.
  Run part(Offset position, Count size) const;
  Offset byte_offset(Offset position) const;
  // The first position at or after the end of a file of this size.
  Offset end_position(Offset file_size) const;

  // The rest are for a part that is not empty.
  Offset locate(Count byte) const { return displacement + datatype::locate(layout_, byte); }
  std::vector<Series> series(const Run& part) const {
    return datatype::series_of(layout_, displacement, part.start, part.size);
  }
  // Picks the part that starts at `byte` out of a copy of the file that starts at `offset`.
  void gather(const std::byte* copy, Offset offset, Count byte, MutableBytes to) const {
    datatype::gather(layout_, datatype::displaced(copy, displacement - offset), byte, to);
  }
  // Whether each of its bytes lies after the one before.
  bool ascends(const Run& part) const;
  // A range of the file that holds it all, and no more than need be if it ascends.
  Run range(const Run& part) const;
  // How much of a part that ascends lies before an offset.
  Count size_before(const Run& part, Offset) const;

  const Offset displacement;
  const TypePtr etype;
  const TypePtr filetype;
  const std::string representation_name;
  const Representation* const representation;

 private:
  TypePtr tile_;
  datatype::Layout layout_;
  Count unit_ = 1;
  bool tile_ascends_ = false;
};

}  // namespace railmpi::mpi::file
