/* Loads libraries by name, "before" or "after" it uses MPI, and must get its own copies of them. */
#include <dlfcn.h>
#include <string.h>

#include "../mpi/check.h"

static void load_all(char** names) {
  for (; *names != NULL; ++names) {
    void* library = dlopen(*names, RTLD_NOW | RTLD_GLOBAL);
    CHECK(library != NULL && dlsym(library, "is_rival") != NULL);
  }
}

int main(int argc, char** argv) {
  CHECK(argc > 2);
  if (strcmp(argv[1], "before") == 0) load_all(argv + 2);
  MPI_Init(NULL, NULL);
  static char data[1 << 18];
  MPI_Bcast(data, sizeof data, MPI_CHAR, 0, MPI_COMM_WORLD);
  load_all(argv + 2);
  return MPI_Finalize();
}
