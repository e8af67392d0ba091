add_executable(bootstrap_probe programs/bootstrap_probe.cpp)
set_target_properties(bootstrap_probe PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/launcher)
target_link_libraries(bootstrap_probe PRIVATE railmpi_bootstrap)
add_dependencies(tests bootstrap_probe)
