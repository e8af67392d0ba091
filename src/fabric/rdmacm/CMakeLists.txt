# A library of its own, so that the simulator's functions of the same names can take its place.
pkg_check_modules(RDMACM_HEADERS REQUIRED librdmacm)
railmpi_layer(rdmacm ${CMAKE_DL_LIBS})
target_include_directories(railmpi_rdmacm SYSTEM PUBLIC ${RDMACM_HEADERS_INCLUDE_DIRS})
