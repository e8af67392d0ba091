/* Frees the request of a write that fails, which must end the job.
 * Usage: freed_write alone|shared|all BYTES close|finalize */
#include "../files.h"

int main(int count, char** arguments) {
  static char data[1 << 17];
  CHECK_EQUAL(count, 4);
  start_file_test();
  const char* call = arguments[1];
  const int size = (int)strtol(arguments[2], NULL, 10);
  MPI_File file;
  MPI_Request request;
  OK(MPI_File_open(host, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  OK((strcmp(call, "all") == 0      ? MPI_File_iwrite_all
      : strcmp(call, "shared") == 0 ? MPI_File_iwrite_shared
                                    : MPI_File_iwrite)(file, data, size, MPI_BYTE, &request));
  MPI_Request_free(&request);
  strcmp(arguments[3], "close") == 0 ? MPI_File_close(&file) : MPI_Finalize();
  puts("went on");
  return 0;
}
