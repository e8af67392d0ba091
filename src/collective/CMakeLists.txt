railmpi_layer(collective railmpi_engine railmpi_datatype)
file(GLOB multicast_sources CONFIGURE_DEPENDS multicast/*.cpp)
target_sources(railmpi_collective PRIVATE ${multicast_sources})
