railmpi_layer(config railmpi_base)
