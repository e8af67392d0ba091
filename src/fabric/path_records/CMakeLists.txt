railmpi_layer(paths railmpi_fabric)
target_include_directories(railmpi_paths SYSTEM PUBLIC ${ibverbs_INCLUDE_DIRS} ${ibumad_INCLUDE_DIRS})
add_subdirectory(host)
target_link_libraries(railmpi_paths PUBLIC railmpi_paths_host)
