railmpi_layer(cli_infiniband railmpi_cli railmpi_subnet)
target_link_libraries(railmpi_cli_infiniband PRIVATE nlohmann_json::nlohmann_json)
# Nothing here is hot, and the optimiser would double the time to build.
target_compile_options(railmpi_cli_infiniband PRIVATE ${RAILMPI_UNOPTIMISED})
