railmpi_layer(shm railmpi_base)
