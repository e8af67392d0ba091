foreach(probe bootstrap_probe stall_probe)
  add_executable(${probe} programs/${probe}.cpp)
  set_target_properties(${probe} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/launcher)
  target_link_libraries(${probe} PRIVATE railmpi_bootstrap)
  add_dependencies(tests ${probe})
endforeach()
