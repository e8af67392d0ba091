# The libraries of the MPI:: classes, for binaries that were built with MPICH or Open MPI.
set(classes ${CMAKE_CURRENT_BINARY_DIR}/mpich/classes)
add_custom_command(
  OUTPUT ${classes}.cpp ${classes}.inc
  COMMAND Python3::Interpreter -B -m generator.classes ${CMAKE_CURRENT_BINARY_DIR}/mpich
  DEPENDS ${api_files}
  WORKING_DIRECTORY ${api}
  COMMENT "Generating MPICH's C++ classes"
  VERBATIM)
add_custom_target(generated_mpich_classes DEPENDS ${classes}.cpp ${classes}.inc)
add_dependencies(generated generated_mpich_classes)

railmpi_companion(mpich cxx mpicxx 12 mpich/cxx_methods.cpp ${classes}.cpp)
add_dependencies(railmpi_abi_mpich_cxx generated_mpich_classes)
target_include_directories(railmpi_abi_mpich_cxx PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/mpich)
railmpi_other_name(railmpi_abi_mpich_cxx libmpichcxx.so.12)

railmpi_companion(openmpi cxx mpi_cxx 40 openmpi/cxx_constants.cpp openmpi/cxx_methods.cpp)
