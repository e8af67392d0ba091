# Only its header: the library is loaded when the topology is first needed.
pkg_check_modules(hwloc REQUIRED hwloc>=2.5)

railmpi_layer(topology railmpi_base)
target_include_directories(railmpi_topology SYSTEM PRIVATE ${hwloc_INCLUDE_DIRS})
target_compile_definitions(railmpi_topology PRIVATE RAILMPI_HWLOC_FOLDER="${hwloc_LIBDIR}")
