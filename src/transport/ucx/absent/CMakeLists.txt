add_library(railmpi_ucx STATIC open.cpp)
target_link_libraries(railmpi_ucx PUBLIC railmpi_fabric)
