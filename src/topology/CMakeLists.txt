railmpi_layer(topology railmpi_base)
