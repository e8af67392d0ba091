railmpi_layer(cli_bench railmpi_cli)
target_link_libraries(railmpi_cli_bench PRIVATE nlohmann_json::nlohmann_json)
# It only lays figures out.
target_compile_options(railmpi_cli_bench PRIVATE ${RAILMPI_UNOPTIMISED})

# The MPI program that takes them.
railmpi_shipped_program(railmpi-bench program/main.cpp)
