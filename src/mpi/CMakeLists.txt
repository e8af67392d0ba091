railmpi_layer(mpi railmpi_collective)
