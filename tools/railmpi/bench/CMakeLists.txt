railmpi_layer(cli_bench railmpi_cli)
target_link_libraries(railmpi_cli_bench PRIVATE nlohmann_json::nlohmann_json)
# It only lays figures out.
target_compile_options(railmpi_cli_bench PRIVATE -O0)

# The MPI program that takes them.
add_executable(railmpi-bench program/main.cpp)
target_include_directories(railmpi-bench PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(railmpi-bench PRIVATE railmpi_abi_standard)
set_target_properties(railmpi-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
