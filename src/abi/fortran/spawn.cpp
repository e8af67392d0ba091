// The spawning calls, whose lists of strings end at a blank one.
#include <deque>
#include <vector>

#include "abi/fortran/calls.hpp"

namespace railmpi::abi::fortran {
namespace {

// Owns the strings and lists that it makes.
class Words {
 public:
  char* word(const char* padded, Length length) {
    return texts_.emplace_back(padded, length, Leading::kDrop);
  }

  // Of the strings that are `stride` strings apart.
  char** list(const char* first, Length length, int stride) {
    std::vector<char*>& list = lists_.emplace_back();
    for (;; first += std::ptrdiff_t{length} * stride) {
      char* next = word(first, length);
      list.push_back(*next != '\0' ? next : nullptr);
      if (*next == '\0') return list.data();
    }
  }

 private:
  std::deque<Text> texts_;
  std::deque<std::vector<char*>> lists_;
};

// At any other rank the lists may hold anything.
bool is_root(int root, int comm) {
  int rank = MPI_UNDEFINED;
  return PMPI_Comm_rank(from_int<MPI_Comm>(comm), &rank) == MPI_SUCCESS && rank == root;
}

int* unless_ignored(int* error_codes) {
  return is<&Sentinels::errcodes_ignore>(as_sentinel(error_codes)) ? MPI_ERRCODES_IGNORE
                                                                   : error_codes;
}

}  // namespace

int comm_spawn(const char* command, const char* arguments, const int* processes, const int* info,
               const int* root, const int* comm, int* intercomm, int* error_codes,
               Length command_length, Length argument_length) {
  Words words;
  const bool listed = !is<&Sentinels::argv_null>(as_sentinel(arguments)) && is_root(*root, *comm);
  return PMPI_Comm_spawn(words.word(command, command_length),
                         listed ? words.list(arguments, argument_length, 1) : MPI_ARGV_NULL,
                         *processes, from_int<MPI_Info>(*info), *root, from_int<MPI_Comm>(*comm),
                         Slot<MPI_Comm>(intercomm, MPI_COMM_NULL), unless_ignored(error_codes));
}

int comm_spawn_multiple(const int* count, const char* commands, const char* arguments,
                        const int* processes, int* infos, const int* root, const int* comm,
                        int* intercomm, int* error_codes, Length command_length,
                        Length argument_length) {
  const int programs = is_root(*root, *comm) ? *count : 0;
  Words words;
  std::vector<char*> names;
  std::vector<char**> lists;
  for (std::ptrdiff_t i = 0; i < programs; ++i) {
    names.push_back(words.word(commands + i * command_length, command_length));
    // A program's arguments are a row of a matrix that is stored by columns.
    lists.push_back(is<&Sentinels::argvs_null>(as_sentinel(arguments))
                        ? MPI_ARGV_NULL
                        : words.list(arguments + i * argument_length, argument_length, programs));
  }
  return PMPI_Comm_spawn_multiple(
      *count, names.data(), lists.data(), processes, Slots<MPI_Info>(infos, programs), *root,
      from_int<MPI_Comm>(*comm), Slot<MPI_Comm>(intercomm, MPI_COMM_NULL),
      unless_ignored(error_codes));
}

}  // namespace railmpi::abi::fortran
