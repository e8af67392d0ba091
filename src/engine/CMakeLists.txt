railmpi_layer(engine railmpi_bootstrap railmpi_datatype railmpi_fabric railmpi_shm railmpi_tcp
              railmpi_topology railmpi_ucx railmpi_verbs)
