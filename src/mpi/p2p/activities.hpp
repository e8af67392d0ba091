// Point-to-point requests that are more than one transfer: persistent ones, and pairs.
#pragma once

#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {

Request& send_init(const Data&, int dest, int tag, Comm&);
Request& ssend_init(const Data&, int dest, int tag, Comm&);
Request& bsend_init(const Data&, int dest, int tag, Comm&);
Request& recv_init(const Data&, int source, int tag, Comm&);

Request& isendrecv(const Data& out, int dest, int send_tag, const Data& in, int source,
                   int receive_tag, Comm&);
Request& isendrecv_replace(const Data&, int dest, int send_tag, int source, int receive_tag, Comm&);

}  // namespace railmpi::mpi
