add_subdirectory(world)
railmpi_test(sim railmpi_sim railmpi_collective railmpi_engine)
