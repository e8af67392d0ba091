# Libraries of their own, so that the simulator's functions of the same names can take their place.
add_library(railmpi_rdmacm STATIC library.cpp rdmacm.cpp)
set_target_properties(railmpi_rdmacm PROPERTIES UNITY_BUILD OFF)
target_link_libraries(railmpi_rdmacm PUBLIC railmpi_base)
target_include_directories(railmpi_rdmacm SYSTEM PUBLIC ${rdmacm_INCLUDE_DIRS} ${ibverbs_INCLUDE_DIRS})
target_compile_definitions(railmpi_rdmacm PRIVATE RAILMPI_RDMA_CORE_FOLDER="${ibverbs_LIBDIR}")

# For the final link of whatever uses real adapters.
add_library(railmpi_ibverbs OBJECT ibverbs.cpp)
target_link_libraries(railmpi_ibverbs PUBLIC railmpi_rdmacm)
