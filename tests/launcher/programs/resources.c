// Prints whether one part of the host, of the kind named, holds this rank, and whether asking
// loaded hwloc into it.

#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int mappings_of_hwloc(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[4096];
  int count = 0;
  while (fgets(line, sizeof line, maps) != NULL) count += strstr(line, "libhwloc") != NULL;
  fclose(maps);
  return count;
}

int main(int argc, char** argv) {
  MPI_Info resources = MPI_INFO_NULL;
  char value[8] = "absent";
  int length = sizeof value;
  int found = 0;
  MPI_Init(&argc, &argv);
  const int before = mappings_of_hwloc();
  MPI_Get_hw_resource_info(&resources);
  MPI_Info_get_string(resources, argv[1], &length, value, &found);
  printf("%s %s\n", value, mappings_of_hwloc() > before ? "loaded" : "told");
  MPI_Info_free(&resources);
  return MPI_Finalize();
}
