add_library(railmpi_ucx STATIC provider.cpp)
target_link_libraries(railmpi_ucx PUBLIC railmpi_transport)
