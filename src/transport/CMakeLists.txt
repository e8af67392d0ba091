# The providers. Each is a folder here, and has that name in --transport unless it is FOLDER=NAME.
# Add to the end: a provider's place in the list is its number on the wire and in the report.
set(RAILMPI_PROVIDERS shm verbs=rdma tcp ucx)
set(RAILMPI_PROVIDERS ${RAILMPI_PROVIDERS} PARENT_SCOPE)

add_library(railmpi_transport STATIC provider.cpp rank_address.cpp regions.cpp)
target_link_libraries(railmpi_transport PUBLIC railmpi_bootstrap railmpi_datatype railmpi_memory)

railmpi_providers(railmpi_providers ${RAILMPI_PROVIDERS})
target_sources(railmpi_providers PRIVATE open_providers.cpp)
target_link_libraries(railmpi_config PUBLIC railmpi_providers_names)
