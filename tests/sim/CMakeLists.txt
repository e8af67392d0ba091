add_subdirectory(world)
add_subdirectory(storm)
add_subdirectory(doctor)
railmpi_test(sim railmpi_sim railmpi_collective railmpi_engine)
