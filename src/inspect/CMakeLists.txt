find_package(nlohmann_json REQUIRED)

railmpi_layer(inspect railmpi_fabric)
target_link_libraries(railmpi_inspect PRIVATE nlohmann_json::nlohmann_json)
