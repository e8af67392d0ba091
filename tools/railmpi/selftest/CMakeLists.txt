railmpi_layer(cli_selftest railmpi_cli_doctor)
target_link_libraries(railmpi_cli_selftest PRIVATE nlohmann_json::nlohmann_json)
# It only starts jobs and reads their output.
target_compile_options(railmpi_cli_selftest PRIVATE ${RAILMPI_UNOPTIMISED})
set_target_properties(railmpi_cli_selftest PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(program)
