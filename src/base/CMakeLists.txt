railmpi_layer(base Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(railmpi_base SYSTEM PUBLIC
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(railmpi_base PUBLIC RAILMPI_VERSION="${PROJECT_VERSION}")
set_source_files_properties(fmt_library.cpp PROPERTIES COMPILE_OPTIONS -fno-inline
                            SKIP_UNITY_BUILD_INCLUSION ON)
