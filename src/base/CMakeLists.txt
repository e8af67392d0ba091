railmpi_layer(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(railmpi_base PUBLIC RAILMPI_VERSION="${PROJECT_VERSION}")
set_source_files_properties(fmt_library.cpp PROPERTIES COMPILE_OPTIONS -fno-inline
                            SKIP_UNITY_BUILD_INCLUSION ON)
