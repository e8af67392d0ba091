add_subdirectory(loader/audit)

railmpi_layer(launcher railmpi_bootstrap)
# As seen from mpiexec's own folder.
target_compile_definitions(railmpi_launcher PRIVATE
                           RAILMPI_AUDIT_MODULE="../lib/$<TARGET_FILE_NAME:railmpi_audit>")
