pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.5)

add_subdirectory(loader/audit)

railmpi_layer(launcher railmpi_bootstrap)
target_link_libraries(railmpi_launcher PRIVATE PkgConfig::hwloc)
# As seen from mpiexec's own folder.
target_compile_definitions(railmpi_launcher PRIVATE
                           RAILMPI_AUDIT_MODULE="../lib/$<TARGET_FILE_NAME:railmpi_audit>")
