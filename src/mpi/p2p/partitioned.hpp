// Partitioned communication. The two ends are matched once, by a header that the sender sends as
// its request is made. Each of its partitions is then a message of its own, sent when it is ready.
#pragma once

#include "datatype/array_section.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {

struct Partitions {
  const void* base;
  int number;
  // The elements in each.
  Count count;
  Ref<Datatype> datatype;
};

Request& psend_init(Partitions, int dest, int tag, Comm&);
Request& precv_init(Partitions, int source, int tag, Comm&);
// For a request that was just made: its elements lie within this section, which starts at its base.
void place_in_section(Request&, const datatype::ArraySection&);

void pready(int partition, Request&);
void pready_range(int low, int high, Request&);
void pready_list(Numbers partitions, Request&);
// `request` is null for MPI_REQUEST_NULL.
bool parrived(Request* request, int partition);

}  // namespace railmpi::mpi
