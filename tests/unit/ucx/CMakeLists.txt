if(RAILMPI_UCX AND ucx_FOUND)
  railmpi_test(unit_ucx railmpi_ucx)
  target_include_directories(unit_ucx SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
endif()
