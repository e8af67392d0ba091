railmpi_test(unit_shm railmpi_shm)
