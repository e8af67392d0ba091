# What the build needs of the system. All that is missing or too old is named in one error.

set(railmpi_lacks "")

# railmpi_require(NAME MINIMUM FOUND DEBIAN RHEL) notes a lack, unless the version FOUND will do. The
# last two are the packages that have it.
function(railmpi_require name minimum found debian rhel)
  if(found STREQUAL "")
    set(fault "was not found")
  elseif(found VERSION_LESS minimum)
    set(fault "is needed, and ${found} was found")
  else()
    return()
  endif()
  string(APPEND railmpi_lacks
         "  ${name} ${minimum} or later ${fault} (Debian, Ubuntu: ${debian}; RHEL: ${rhel})\n")
  set(railmpi_lacks "${railmpi_lacks}" PARENT_SCOPE)
endfunction()

macro(railmpi_require_package name minimum debian rhel)
  find_package(${name} QUIET ${ARGN})
  railmpi_require(${name} ${minimum} "${${name}_VERSION}" ${debian} ${rhel})
endmacro()

# A module's variables start with PREFIX. The version of a module of rdma-core's has the version of
# the library's interface in front.
macro(railmpi_require_module prefix module minimum debian rhel)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${prefix} IMPORTED_TARGET ${module})
    string(REGEX REPLACE "^[0-9]+\\.[0-9]+\\.([0-9]+\\.[0-9]+)$" "\\1" version "${${prefix}_VERSION}")
    railmpi_require(${module} ${minimum} "${version}" ${debian} ${rhel})
    if(version VERSION_LESS ${minimum})
      # Otherwise the next run would not look for a newer one.
      unset(${prefix}_FOUND CACHE)
    endif()
  endif()
endmacro()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  railmpi_require(GCC 11 ${CMAKE_CXX_COMPILER_VERSION} g++ gcc-toolset-13-gcc-c++)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  railmpi_require(Clang 16 ${CMAKE_CXX_COMPILER_VERSION} clang-16 clang)
endif()

include(CheckCXXSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++)
set(CMAKE_REQUIRED_QUIET ON)
check_cxx_source_compiles("int main() { delete new int; }" RAILMPI_HAS_STATIC_RUNTIME)
cmake_pop_check_state()
if(NOT RAILMPI_HAS_STATIC_RUNTIME)
  unset(RAILMPI_HAS_STATIC_RUNTIME CACHE)
  railmpi_require(libstdc++.a 11 "" g++ libstdc++-static)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
railmpi_require(pkg-config 0.27 "${PKG_CONFIG_VERSION_STRING}" pkgconf pkgconf-pkg-config)
# The first python3 on the PATH may be older than one with its version in its name.
find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  set(Python3_VERSION "")
endif()
railmpi_require(Python 3.9 "${Python3_VERSION}" python3 python3.12)

# Of these four, only the headers are used.
railmpi_require_package(fmt 8.1 libfmt-dev fmt-devel)
railmpi_require_package(nlohmann_json 3.10 nlohmann-json3-dev json-devel)
railmpi_require_package(CLI11 2.1 libcli11-dev cli11-devel)
railmpi_require_module(highway libhwy 0.15 libhwy-dev highway-devel)

railmpi_require_module(hwloc hwloc 2.0 libhwloc-dev hwloc-devel)
railmpi_require_module(sodium libsodium 1.0.12 libsodium-dev libsodium-devel)
railmpi_require_module(netlink libnl-3.0 3.2 libnl-3-dev libnl3-devel)
foreach(library IN ITEMS ibverbs rdmacm ibumad ibmad ibnetdisc)
  railmpi_require_module(${library} lib${library} 36 lib${library}-dev rdma-core-devel)
endforeach()

if(railmpi_lacks)
  message(FATAL_ERROR "RailMPI cannot be built here yet:\n${railmpi_lacks}"
                      "Install those, or name the folders that have them in CMAKE_PREFIX_PATH. "
                      "docs/installing.md says where each system gets them.")
endif()
