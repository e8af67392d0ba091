/* Gives a call an array that is one element too short, which only a sanitized library sees. */
#include "../check.h"

int main(void) {
  start_test();
  int* places = calloc(3, sizeof(int));
  MPI_Datatype type;
  MPI_Type_create_indexed_block(4, 1, places, MPI_INT, &type);
  free(places);
  return finish_test();
}
