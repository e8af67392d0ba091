railmpi_layer(memory railmpi_base)
