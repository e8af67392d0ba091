# What path records need of the machine. The simulator defines the same functions, and then the
# linker takes nothing from here.
railmpi_layer(paths_host railmpi_paths ${CMAKE_DL_LIBS})
