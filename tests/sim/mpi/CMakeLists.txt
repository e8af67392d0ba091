file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(sim PRIVATE ${sources})
target_link_libraries(sim PRIVATE railmpi_mpi)
