find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(api ${PROJECT_SOURCE_DIR}/api)
file(GLOB_RECURSE api_files CONFIGURE_DEPENDS ${api}/*.txt ${api}/*.in ${api}/*.py)
file(GLOB chapters CONFIGURE_DEPENDS RELATIVE ${api}/functions ${api}/functions/*.txt)
file(GLOB entry_sources CONFIGURE_DEPENDS *.cpp chapters/*.cpp)
add_custom_target(generated)

# railmpi_abi(ABI LIBRARY SOVERSION HEADER_FOLDER [SOURCE...]) compiles the entry layer against
# ABI/traits.hpp and links it with the core into the shared library railmpi_abi_ABI.
function(railmpi_abi abi library soversion header_folder)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${abi})
  set(types ${CMAKE_CURRENT_SOURCE_DIR}/${abi}/types.h.in)
  list(TRANSFORM chapters REPLACE "(.*)\\.txt" "${folder}/\\1_entries.cpp" OUTPUT_VARIABLE entries)
  set(outputs ${header_folder}/mpi.h ${folder}/constants.hpp ${entries} ${folder}/exports.map)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Python3::Interpreter -B -m generator ${abi} --types ${types}
            --header ${header_folder}/mpi.h --sources ${folder}
    DEPENDS ${api_files} ${types}
    WORKING_DIRECTORY ${api}
    COMMENT "Generating the ${abi} ABI"
    VERBATIM)
  add_custom_target(generated_${abi} DEPENDS ${outputs})
  add_dependencies(generated generated_${abi})

  set(target railmpi_abi_${abi})
  add_library(${target} SHARED ${entry_sources} ${entries} ${ARGN})
  add_dependencies(${target} generated_${abi})
  target_include_directories(${target} PRIVATE ${header_folder} ${folder})
  target_compile_definitions(${target} PRIVATE RAILMPI_ABI_TRAITS="abi/${abi}/traits.hpp")
  target_link_libraries(${target} PRIVATE railmpi_mpi PkgConfig::abi_verbs)
  # The service thread and the program's exit handlers may outlive a dlclose.
  target_link_options(${target} PRIVATE LINKER:--version-script=${folder}/exports.map
                      LINKER:--no-undefined LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${folder}/exports.map)
  railmpi_name_library(${target} ${library} ${soversion})
endfunction()

# With a DT_RUNPATH of its own, a library does not find its dependencies by the program's RPATH.
function(railmpi_name_library target library soversion)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${library} SUFFIX .so.${soversion}
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  target_link_options(${target} PRIVATE LINKER:--enable-new-dtags)
endfunction()

# The loader sees that a link leads to a library that it has, and does not load it again.
function(railmpi_other_name target name)
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:${target}>
            ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}
    BYPRODUCTS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}
    VERBATIM)
endfunction()

function(railmpi_wrapper name compiler variable)
  set(choice "\${${variable}:-${compiler}}")
  configure_file(wrapper.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY
                 FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                  WORLD_READ WORLD_EXECUTE)
endfunction()

pkg_check_modules(abi_verbs REQUIRED IMPORTED_TARGET GLOBAL libibverbs)

railmpi_abi(standard mpi_abi 1 ${PROJECT_BINARY_DIR}/include)
railmpi_other_name(railmpi_abi_standard libmpi_abi.so.0)
# Only this library has a name for the linker: -lmpi would pair our mpi.h with the wrong ABI.
railmpi_other_name(railmpi_abi_standard libmpi_abi.so)

railmpi_abi(mpich mpi 12 ${CMAKE_CURRENT_BINARY_DIR}/mpich mpich/symbols.cpp)
railmpi_other_name(railmpi_abi_mpich libmpich.so.12)

add_library(railmpi_abi_mpich_cxx SHARED mpich/cxx_stand_in.cpp)
railmpi_name_library(railmpi_abi_mpich_cxx mpicxx 12)
railmpi_other_name(railmpi_abi_mpich_cxx libmpichcxx.so.12)

railmpi_wrapper(mpicc cc RAILMPI_CC)
railmpi_wrapper(mpicxx c++ RAILMPI_CXX)
