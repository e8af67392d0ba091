railmpi_test(unit_tcp railmpi_tcp)
