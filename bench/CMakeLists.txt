# The benchmarks that call the library's insides. Each is built when it is run.
add_executable(bench_planning programs/planning.cpp)
set_target_properties(bench_planning PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench_planning PRIVATE railmpi_fabric PkgConfig::abi_verbs)
