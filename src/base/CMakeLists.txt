railmpi_layer(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(railmpi_base PUBLIC RAILMPI_VERSION="${PROJECT_VERSION}")
