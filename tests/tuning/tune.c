/* Usage: tune NAME [VALUE]. Writes the tunable through MPI_T, and prints it once MPI has started.
 */
#include "../mpi/check.h"

int main(int argc, char** argv) {
  static char text[4096];
  MPI_T_cvar_handle handle;
  int provided = 0, index = -1, count = 0, one = 1, sum = 0;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  CHECK_EQUAL(MPI_T_cvar_get_index(argv[1], &index), MPI_SUCCESS);
  CHECK_EQUAL(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count), MPI_SUCCESS);
  if (argc > 2) {
    CHECK_EQUAL(MPI_T_cvar_write(handle, "plenty"), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_write(handle, argv[2]), MPI_SUCCESS);
  }

  start_test();
  MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQUAL(sum, world_size);
  MPI_T_cvar_read(handle, text);
  CHECK_EQUAL(MPI_T_cvar_write(handle, text), MPI_T_ERR_CVAR_SET_NOT_NOW);
  if (world_rank == 0) puts(text);
  MPI_T_finalize();
  return finish_test();
}
