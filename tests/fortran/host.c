/* Loads each plug-in privately, as Python does, and runs it in another directory. Then it does so
 * again, backwards. */
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include "../mpi/check.h"

static void* load_and_run(const char* path) {
  void* plug_in = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  CHECK(plug_in != NULL);
  const int home = open(".", O_RDONLY);
  CHECK(chdir("/") == 0);
  ((void (*)(void))dlsym(plug_in, "work"))();
  CHECK(fchdir(home) == 0 && close(home) == 0);
  return plug_in;
}

int main(int argc, char** argv) {
  void* loaded[argc];
  MPI_Init(NULL, NULL);
  for (int i = 1; i < argc; ++i) loaded[i] = load_and_run(argv[i]);
  for (int i = 1; i < argc; ++i) dlclose(loaded[i]);
  for (int i = argc - 1; i > 0; --i) load_and_run(argv[i]);
  return MPI_Finalize();
}
