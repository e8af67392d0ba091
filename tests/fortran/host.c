/* Loads each plug-in privately, as Python does, and runs it. Then it does so again, backwards. */
#include <dlfcn.h>

#include "../mpi/check.h"

static void* load_and_run(const char* path) {
  void* plug_in = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  CHECK(plug_in != NULL);
  ((void (*)(void))dlsym(plug_in, "work"))();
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
