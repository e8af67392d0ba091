railmpi_test(unit_base railmpi_config)
set_source_files_properties(settings_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            RAILMPI_SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/settings.md")
