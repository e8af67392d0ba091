railmpi_layer(cli railmpi_launcher)
target_link_libraries(railmpi_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(railmpi_cli PUBLIC ${PROJECT_SOURCE_DIR}/tools)
# Parsing one command line gains nothing from the optimiser, which would treble the time to build.
set_source_files_properties(command.cpp PROPERTIES COMPILE_OPTIONS "${RAILMPI_UNOPTIMISED}")

# railmpi_shipped_program(NAME SOURCE...) makes an MPI program that a command runs, in libexec.
function(railmpi_shipped_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/include)
  target_link_libraries(${name} PRIVATE railmpi_abi_standard)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
endfunction()

add_subdirectory(bench)
add_subdirectory(doctor)
add_subdirectory(infiniband)
add_subdirectory(selftest)

add_executable(railmpi main.cpp)
target_link_libraries(railmpi PRIVATE railmpi_cli_bench railmpi_cli_selftest railmpi_cli_doctor
                      railmpi_cli_infiniband railmpi_cli railmpi_ibverbs)
railmpi_own_runtime(railmpi)
add_dependencies(railmpi railmpi_audit)
