railmpi_layer(verbs railmpi_transport railmpi_memory railmpi_paths)
# Apart, since kProviderType reaches every function of libibverbs, which a test of one class lacks.
set_source_files_properties(open.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
