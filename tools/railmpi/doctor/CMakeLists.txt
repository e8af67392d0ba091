railmpi_layer(cli_doctor railmpi_cli railmpi_engine)
target_link_libraries(railmpi_cli_doctor PRIVATE nlohmann_json::nlohmann_json
                      PkgConfig::netlink)
# What it measures is the transport's code. Optimising its own would double the time to build.
target_compile_options(railmpi_cli_doctor PRIVATE ${RAILMPI_UNOPTIMISED})
set_target_properties(railmpi_cli_doctor PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
