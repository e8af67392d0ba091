railmpi_layer(tcp railmpi_fabric)
