# Only the railmpi command links this, so no job loads these libraries.
pkg_check_modules(MANAGEMENT REQUIRED IMPORTED_TARGET libibumad libibmad libibnetdisc)
railmpi_layer(subnet railmpi_paths)
target_link_libraries(railmpi_subnet PRIVATE PkgConfig::MANAGEMENT)
