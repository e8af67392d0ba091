pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.5)

add_subdirectory(audit)

railmpi_layer(launcher railmpi_bootstrap)
target_link_libraries(railmpi_launcher PRIVATE PkgConfig::hwloc)
# As seen from mpiexec's own folder.
target_compile_definitions(railmpi_launcher PRIVATE
                           RAILMPI_AUDIT_MODULE="../lib/$<TARGET_FILE_NAME:railmpi_audit>")

add_executable(mpiexec mpiexec/main.cpp)
target_link_libraries(mpiexec PRIVATE railmpi_launcher)
railmpi_own_runtime(mpiexec)
add_dependencies(mpiexec railmpi_audit)
add_custom_command(TARGET mpiexec POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink mpiexec mpirun
                   WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
