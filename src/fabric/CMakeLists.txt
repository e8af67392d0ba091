add_subdirectory(rdma_core)

railmpi_layer(fabric railmpi_config railmpi_rdmacm)
target_link_libraries(railmpi_fabric PRIVATE nlohmann_json::nlohmann_json)
# Only the headers: the final link chooses between libibverbs and the simulator.
target_include_directories(railmpi_fabric SYSTEM PRIVATE ${ibverbs_INCLUDE_DIRS})

add_subdirectory(path_records)
add_subdirectory(subnet)
