// Prints a line before main() and one in it, and kills itself. With an argument it aborts instead,
// with its line in a buffer of iostream's own.

#include <mpi.h>

#include <csignal>
#include <iostream>

namespace {

const bool has_printed = static_cast<bool>(std::cout << "before\n");

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) std::ios::sync_with_stdio(false);
  MPI_Init(&argc, &argv);
  if (has_printed) std::cout << "after\n";
  return argc > 1 ? MPI_Abort(MPI_COMM_WORLD, 7) : std::raise(SIGKILL);
}
