# Only the railmpi command links this, so no job loads these libraries.
railmpi_layer(subnet railmpi_paths)
target_link_libraries(railmpi_subnet PRIVATE PkgConfig::ibnetdisc PkgConfig::ibmad PkgConfig::ibumad)
