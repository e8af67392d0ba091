# The benchmarks that call the library's insides. Each is built when it is run.
add_executable(bench_planning programs/planning.cpp)
set_target_properties(bench_planning PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench_planning PRIVATE railmpi_fabric railmpi_ibverbs)

add_executable(one_host_of_many programs/one_host_of_many.cpp)
set_target_properties(one_host_of_many PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(one_host_of_many PRIVATE railmpi_launcher railmpi_ibverbs)
