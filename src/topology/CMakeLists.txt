railmpi_layer(topology railmpi_base)
# Only its header: the library is loaded when the topology is first needed.
target_include_directories(railmpi_topology SYSTEM PRIVATE ${hwloc_INCLUDE_DIRS})
target_compile_definitions(railmpi_topology PRIVATE RAILMPI_HWLOC_FOLDER="${hwloc_LIBDIR}")
