cmake_minimum_required(VERSION 3.20)
project(RailMPI VERSION 0.1.0 LANGUAGES C CXX)

option(RAILMPI_PMIX "Start under PMIx, if its headers are found" ON)
option(RAILMPI_UCX "Offer --transport ucx, if UCX's headers are found" ON)
option(RAILMPI_TESTS "Define the test programs, built by the target `tests`" OFF)
option(RAILMPI_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RAILMPI_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(RAILMPI_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Providers.cmake)

foreach(layer IN ITEMS base config topology memory datatype fabric inspect bootstrap transport
                       engine collective mpi abi launcher)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(tools/mpiexec)
add_subdirectory(tools/railmpi)
include(cmake/Sodium.cmake)

add_subdirectory(packaging)
add_subdirectory(bench EXCLUDE_FROM_ALL)

if(RAILMPI_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
