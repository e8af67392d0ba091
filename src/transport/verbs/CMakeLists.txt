# Only the headers: the final link chooses between libibverbs and the simulator.
pkg_check_modules(VERBS_HEADERS REQUIRED libibverbs)
railmpi_layer(verbs railmpi_base railmpi_fabric)
target_include_directories(railmpi_verbs SYSTEM PUBLIC ${VERBS_HEADERS_INCLUDE_DIRS})
