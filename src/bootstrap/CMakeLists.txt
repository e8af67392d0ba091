railmpi_layer(bootstrap railmpi_inspect railmpi_topology)

# Only its header: the library is loaded under a launcher that needs it.
pkg_check_modules(pmix QUIET pmix>=2)
if(RAILMPI_PMIX AND pmix_FOUND)
  target_include_directories(railmpi_bootstrap SYSTEM PRIVATE ${pmix_INCLUDEDIR})
  target_compile_definitions(railmpi_bootstrap PRIVATE RAILMPI_PMIX_FOLDER="${pmix_LIBDIR}")
elseif(RAILMPI_PMIX)
  message(WARNING "pmix.pc was not found, so jobs will not start under PMIx")
endif()
