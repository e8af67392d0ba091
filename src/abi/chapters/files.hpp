// What the entry points of api/functions/files.txt use.
#pragma once

#include "abi/entry.hpp"
#include "mpi/io/access.hpp"
#include "mpi/io/file.hpp"

namespace railmpi::abi {

// Holds the error handler of MPI_FILE_NULL, which new files inherit.
inline mpi::ErrorOwner& null_file() { return mpi::file::null_file(to_int(MPI_FILE_NULL)); }

inline mpi::ErrorOwner& file_or_null(const char* name, MPI_File handle) {
  if (handle == MPI_FILE_NULL) return null_file();
  return object<mpi::file::File>(handle, MPI_FILE_NULL, name);
}

template <>
inline mpi::ErrorOwner* owner<mpi::file::File>(MPI_File handle) {
  mpi::ErrorOwner* file = mpi::find<mpi::file::File>(Traits::to_integer(handle));
  return file != nullptr ? file : &null_file();
}

inline mpi::file::Mode file_mode(int bits) {
  int rest = bits;
  const auto take = [&](int flag) { return (std::exchange(rest, rest & ~flag) & flag) != 0; };
  return {.bits = bits,
          .read_only = take(MPI_MODE_RDONLY),
          .write_only = take(MPI_MODE_WRONLY),
          .read_write = take(MPI_MODE_RDWR),
          .create = take(MPI_MODE_CREATE),
          .exclusive = take(MPI_MODE_EXCL),
          .append = take(MPI_MODE_APPEND),
          .sequential = take(MPI_MODE_SEQUENTIAL),
          .delete_on_close = take(MPI_MODE_DELETE_ON_CLOSE),
          .unique = take(MPI_MODE_UNIQUE_OPEN),
          .unknown_bits = rest};
}

inline std::optional<mpi::file::Offset> file_displacement(MPI_Offset value) {
  return value == MPI_DISPLACEMENT_CURRENT ? std::nullopt : std::optional(value);
}

inline mpi::file::Whence file_whence(const char* name, int value) {
  using enum mpi::file::Whence;
  constexpr mpi::Constant<mpi::file::Whence> kAll[] = {
      {MPI_SEEK_SET, kStart}, {MPI_SEEK_CUR, kCurrent}, {MPI_SEEK_END, kEnd}};
  return meaning_of(kAll, value, name);
}

// These two leave the null handle if they fail.
inline void file_open(mpi::Comm& comm, const char* path, const mpi::file::Mode& mode,
                      const mpi::Info* hints, MPI_File& handle) {
  handle = MPI_FILE_NULL;
  handle = hand_out(mpi::file::open_file(comm, path, mode, hints, *null_file().errhandler), handle);
}

inline void file_close(MPI_File& handle) {
  auto& file = object<mpi::file::File>(handle, MPI_FILE_NULL, "fh");
  handle = MPI_FILE_NULL;
  mpi::file::close_file(file);
}

template <typename Length>
mpi::file::Conversion conversion(int (*function)(void*, MPI_Datatype, Length, void*, MPI_Offset,
                                                 void*),
                                 void* state) {
  if (function == nullptr) return {};
  return [=](void* memory, mpi::Handle type, int count, void* stored, mpi::Count position) {
    return function(memory, Traits::to_handle<MPI_Datatype>(type), count, stored, position, state);
  };
}

inline mpi::file::ExtentFunction extent_function(const char* name,
                                                 MPI_Datarep_extent_function* function,
                                                 void* state) {
  return [function = pointer(function, name), state](mpi::Handle type, mpi::Displacement& extent) {
    return function(Traits::to_handle<MPI_Datatype>(type), &extent, state);
  };
}

// The blocking, nonblocking and split calls of one kind of access, with and without an offset.
template <mpi::file::Direction Way, mpi::file::Manner How>
struct FileAccess {
  using File = mpi::file::File;
  using Offset = std::optional<mpi::file::Offset>;

  // A status that is read after a failure counts nothing.
  static void run(File& file, Offset offset, const mpi::Data& data, const Statuses& status) {
    status.set(0, {});
    status.set(0, mpi::file::access(file, {Way, How, offset}, data));
  }
  static mpi::Request& start(File& file, Offset offset, const mpi::Data& data) {
    return mpi::file::start_access(file, {Way, How, offset}, data);
  }
  static void begin(File& file, Offset offset, const mpi::Data& data) {
    mpi::file::begin_access(file, {Way, How, offset}, data);
  }
  static void end(File& file, const Statuses& status) {
    status.set(0, {});
    status.set(0, mpi::file::end_access(file, Way));
  }

  static void run(File& file, const mpi::Data& data, const Statuses& status) {
    run(file, {}, data, status);
  }
  static mpi::Request& start(File& file, const mpi::Data& data) { return start(file, {}, data); }
  static void begin(File& file, const mpi::Data& data) { begin(file, {}, data); }
};

using Read = FileAccess<mpi::file::Direction::kRead, mpi::file::Manner::kAlone>;
using ReadShared = FileAccess<mpi::file::Direction::kRead, mpi::file::Manner::kShared>;
using ReadAll = FileAccess<mpi::file::Direction::kRead, mpi::file::Manner::kAll>;
using ReadOrdered = FileAccess<mpi::file::Direction::kRead, mpi::file::Manner::kOrdered>;
using Write = FileAccess<mpi::file::Direction::kWrite, mpi::file::Manner::kAlone>;
using WriteShared = FileAccess<mpi::file::Direction::kWrite, mpi::file::Manner::kShared>;
using WriteAll = FileAccess<mpi::file::Direction::kWrite, mpi::file::Manner::kAll>;
using WriteOrdered = FileAccess<mpi::file::Direction::kWrite, mpi::file::Manner::kOrdered>;

}  // namespace railmpi::abi
