// Between Fortran's arguments and C's. The classes are temporaries in a call of a C function, and
// give its results back to Fortran when they are destroyed. Every generated entry point expands
// this header, so all but the simplest code is out of line.
#pragma once

#include "abi/fortran/sentinels.hpp"

namespace railmpi::abi::fortran {

// The length of a string, which follows all other arguments. Compilers pass an int or a size_t.
using Length = int;
using Range = int[3];

// In mpi_f08, ierror is optional.
inline void finish(int* ierror, int code) {
  if (ierror != nullptr) *ierror = code;
}

inline void* buffer(void* address) {
  const void* meant = as_sentinel(address);
  if (is<&Sentinels::in_place>(meant)) return MPI_IN_PLACE;
  return is<&Sentinels::bottom>(meant) ? MPI_BOTTOM : address;
}

void* attached(void* address);

// A Fortran status has the layout of C's.
inline MPI_Status* status(int* fields) {
  const void* meant = as_sentinel(fields);
  const bool ignored =
      is<&Sentinels::status_ignore>(meant) || is<&Sentinels::statuses_ignore>(meant);
  return ignored ? MPI_STATUS_IGNORE : reinterpret_cast<MPI_Status*>(fields);
}

int* weights(int* first);

// How many blocks a collective has. Zero for a wrong communicator, which the collective reports.
int partners(int comm);
int indegree(int comm);
int outdegree(int comm);

// An INTEGER that is a T in C, and that the call may change.
template <typename T>
class Slot {
 public:
  explicit Slot(int* number) : Slot(number, from_int<T>(*number)) {}
  Slot(int* number, T value) : number_(number), value_(value) {}
  ~Slot() { *number_ = to_int(value_); }

  operator T*() { return &value_; }

 private:
  int* number_;
  T value_;
};

// An array of them. Only those that changed are stored, so it may be a constant.
template <typename T>
class Slots {
 public:
  [[gnu::noinline]] Slots(int* numbers, MPI_Count size)
      : numbers_(numbers), size_(size), values_(size > kFew ? new T[size] : few_) {
    for (MPI_Count i = 0; i < size; ++i) values_[i] = from_int<T>(numbers[i]);
  }
  Slots(const Slots&) = delete;
  [[gnu::noinline]] ~Slots() {
    for (MPI_Count i = 0; i < size_; ++i) {
      if (values_[i] != from_int<T>(numbers_[i])) numbers_[i] = to_int(values_[i]);
    }
    if (size_ > kFew) delete[] values_;
  }

  operator T*() { return values_; }

 private:
  static constexpr int kFew = 64;

  int* numbers_;
  MPI_Count size_;
  T* values_;
  T few_[kFew];
};

// Fortran counts from one.
class Index {
 public:
  explicit Index(int* index) : index_(index) { *index = MPI_UNDEFINED; }
  ~Index() { *index_ += *index_ >= 0 ? 1 : 0; }

  operator int*() const { return index_; }

 private:
  int* index_;
};

class Indices {
 public:
  Indices(int* first, int* count) : first_(first), count_(count) { *count = MPI_UNDEFINED; }
  ~Indices() {
    for (int i = 0; i < *count_; ++i) ++first_[i];
  }

  operator int*() const { return first_; }

 private:
  int* first_;
  int* count_;
};

enum class Leading { kKeep, kDrop };

// A string without the blanks that pad it.
class Text {
 public:
  Text(const char* padded, Length, Leading);
  Text(const Text&) = delete;
  ~Text();

  operator char*() const { return text_; }

 private:
  char* text_;
};

// Pads what the call stores, and leaves the string alone if it stores nothing.
class TextOut {
 public:
  TextOut(char* padded, Length);
  ~TextOut();

  operator char*() { return text_; }

 private:
  char* padded_;
  Length length_;
  // No string of MPI's is longer, in any ABI.
  char text_[8192];
};

// The size of a string, which in C counts the terminating null.
class TextRoom {
 public:
  explicit TextRoom(int* size);
  ~TextRoom();

  operator int*() { return &room_; }

 private:
  int* size_;
  int room_;
};

// Room for a pointer that Fortran has no use for.
class Discarded {
 public:
  explicit Discarded(void* /*argument*/) {}

  operator void*() { return &pointer_; }

 private:
  void* pointer_ = nullptr;
};

// C sees a value that Fortran has set as a pointer to it, and Fortran sees C's as an address.
void* box(MPI_Aint value);
// For the value that the last call has given to this thread.
MPI_Aint unbox(void* value);
MPI_Aint attribute_value(int key, void* value);

template <typename Number>
class Attribute {
 public:
  Attribute(Number* number, int keyval) : number_(number), keyval_(keyval), value_(this) {}
  ~Attribute() {
    if (value_ != this) *number_ = static_cast<Number>(attribute_value(key(keyval_), value_));
  }

  operator void*() { return &value_; }

 private:
  Number* number_;
  int keyval_;
  // It points to this until the call has found one.
  void* value_;
};

}  // namespace railmpi::abi::fortran
