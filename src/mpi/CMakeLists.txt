railmpi_layer(mpi railmpi_collective railmpi_engine railmpi_datatype railmpi_bootstrap railmpi_base)
file(GLOB chapter_sources CONFIGURE_DEPENDS */*.cpp)
target_sources(railmpi_mpi PRIVATE ${chapter_sources})
