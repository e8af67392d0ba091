/* The ranks' records interleave in a file that stays in the page cache. */
#include <stddef.h>

#include "workloads.h"

static MPI_File open_with_view(void) {
  const int record = draw(4, 64), records = (count + record - 1) / record;
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File file;
  MPI_Datatype view;
  expect(MPI_File_open(MPI_COMM_WORLD, "records", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_Type_vector(records, record, record * ranks, MPI_DOUBLE, &view);
  MPI_Type_commit(&view);
  MPI_File_set_view(file, (MPI_Offset)sizeof(double) * record * rank, MPI_DOUBLE, view, "native",
                    MPI_INFO_NULL);
  MPI_Type_free(&view);
  return file;
}

static void together(void) {
  double *out = new_doubles(count), *in = new_doubles(count);
  MPI_File file = open_with_view();
  while (again()) {
    produce(out, value_of(rank, 0));
    MPI_File_write_at_all(file, 0, out, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at_all(file, 0, in, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    consume(in, value_of(rank, 0));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_File_close(&file);
}

static void each_alone(void) {
  double *out = new_doubles(count), *in = new_doubles(count);
  MPI_File file = open_with_view();
  while (again()) {
    produce(out, value_of(rank, 0));
    MPI_File_write_at(file, 0, out, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, in, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    consume(in, value_of(rank, 0));
  }
  MPI_File_close(&file);
}

const struct Workload kFiles[] = {
    {"io.collective", together},
    {"io.independent", each_alone},
    {NULL, NULL},
};
