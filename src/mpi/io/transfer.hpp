// One rank's data for one read or write, and their place in its view.
#pragma once

#include <memory>

#include "mpi/io/view.hpp"

namespace railmpi::mpi::file {

class DiskAccess : NonCopyable {
 public:
  // Converts the data now if they are to be written.
  DiskAccess(std::shared_ptr<const View>, Direction, const Data&);

  // How far it moves a file pointer.
  Offset etypes() const { return static_cast<Count>(stream_.size) / view_->unit(); }
  void place_at(Offset position);

  Direction direction() const { return direction_; }
  const View& view() const { return *view_; }
  // Whether finish() converts, and whether it does so by a function of the program's.
  bool decodes() const { return direction_ == Direction::kRead && stored_type_ != nullptr; }
  bool calls_back() const { return decodes() && view_->representation->calls_back(); }
  // Its part of the view's stream.
  const Run& part() const { return part_; }
  // The data, in the form that the file has.
  const Buffer& stream() const { return stream_; }

  // Leaves out what lies past the end of the file. The part ascends.
  void stop_at(Offset file_size) { part_.size = view_->size_before(part_, file_size); }
  // Reads or writes with no other rank's help. It waits for the disk.
  void move_alone(Storage&, bool locks);
  bool moved() const { return moved_; }
  // Once the data have moved: converts what was read, and counts it.
  Status finish();

 private:
  std::shared_ptr<const View> view_;
  Direction direction_;
  Data data_;
  Ref<Datatype> datatype_;
  // These two are empty unless the data need converting.
  TypePtr stored_type_;
  Bytes converted_;
  Buffer stream_;
  Run part_;
  bool moved_ = false;
};

}  // namespace railmpi::mpi::file
