railmpi_layer(datatype railmpi_base)
# A constructor's steps are in several files, and are inlined into it.
set_target_properties(railmpi_datatype PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

# A fused multiply and add rounds once, so a reduction's bits would depend on the processor.
target_compile_options(railmpi_datatype PRIVATE -ffp-contract=off)

# Only Highway's headers are used: libhwy.so calibrates a timer for 5 ms when it is loaded.
target_include_directories(railmpi_datatype SYSTEM PRIVATE ${highway_INCLUDE_DIRS})
set(vectorised pack/vector_copy.cpp reduce/vector_kernels.cpp)
# Each includes itself once for every instruction set.
set_source_files_properties(${vectorised} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A short loop that straddles two cache lines is a sixth slower, and the linker would decide which do.
set_source_files_properties(${vectorised} PROPERTIES COMPILE_OPTIONS -falign-loops=64)
