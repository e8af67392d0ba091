# What path records need of the machine. The simulator defines the same functions, and then the
# linker takes nothing from here.
railmpi_layer(paths_host railmpi_paths)
target_compile_definitions(railmpi_paths_host PRIVATE RAILMPI_UMAD_FOLDER="${ibumad_LIBDIR}")
