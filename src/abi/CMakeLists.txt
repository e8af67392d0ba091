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
  set(outputs ${header_folder}/mpi.h ${folder}/constants.hpp ${entries} ${folder}/exports.map
              ${folder}/fortran.cpp)
  if(abi STREQUAL standard)
    list(APPEND outputs ${header_folder}/mpif.h ${header_folder}/integer8/mpif.h
         ${folder}/modules.f90)
  endif()
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Python3::Interpreter -B -m generator ${abi} --types ${types}
            --header ${header_folder}/mpi.h --sources ${folder} --fortran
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
  target_link_libraries(${target} PRIVATE railmpi_mpi railmpi_ibverbs)
  railmpi_own_runtime(${target})
  # The service thread and the program's exit handlers may outlive a dlclose.
  target_link_options(${target} PRIVATE LINKER:--version-script=${folder}/exports.map
                      LINKER:--no-undefined LINKER:-z,nodelete)
  # The ABIs are compiled side by side, so dividing one further would only repeat its headers.
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${folder}/exports.map
                        UNITY_BUILD_BATCH_SIZE 0 HEADER_FOLDER ${header_folder})
  railmpi_name_library(${target} ${library} ${soversion})
endfunction()

# railmpi_companion(ABI NAME LIBRARY SOVERSION SOURCE...) makes railmpi_abi_ABI_NAME, a library that
# knows only the C interface of that ABI.
function(railmpi_companion abi name library soversion)
  set(target railmpi_abi_${abi}_${name})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/companion.map)
  add_library(${target} SHARED ${ARGN})
  get_target_property(header_folder railmpi_abi_${abi} HEADER_FOLDER)
  target_include_directories(${target} PRIVATE ${header_folder} ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE railmpi_abi_${abi})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined
                      LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  railmpi_name_library(${target} ${library} ${soversion})
endfunction()

# The entry points that Fortran calls are C++, so they need no Fortran compiler.
function(railmpi_fortran abi library soversion)
  file(GLOB sources CONFIGURE_DEPENDS fortran/*.cpp)
  set(entries ${CMAKE_CURRENT_BINARY_DIR}/${abi}/fortran.cpp)
  railmpi_companion(${abi} fortran ${library} ${soversion} ${sources} ${entries}
                    ${abi}/fortran_symbols.cpp)
  target_compile_definitions(railmpi_abi_${abi}_fortran PRIVATE
                             RAILMPI_ABI_FORTRAN="abi/${abi}/fortran.hpp")
  target_link_libraries(railmpi_abi_${abi}_fortran PRIVATE railmpi_base)
  railmpi_own_runtime(railmpi_abi_${abi}_fortran)
  # Each entry point is one call, so more optimisation would only take longer.
  target_compile_options(railmpi_abi_${abi}_fortran PRIVATE -O1)
endfunction()

# With a DT_RUNPATH, a library would pass over the program's RPATH, and load the system's libgcc_s
# before an environment's newer one.
function(railmpi_name_library target library soversion)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${library} SUFFIX .so.${soversion}
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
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
  set(libraries ${ARGN} -lmpi_abi)
  list(JOIN libraries " " libraries)
  set(choice "\${${variable}:-${compiler}}")
  configure_file(wrapper.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY
                 FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                  WORLD_READ WORLD_EXECUTE)
endfunction()

railmpi_abi(standard mpi_abi 1 ${PROJECT_BINARY_DIR}/include)
railmpi_other_name(railmpi_abi_standard libmpi_abi.so.0)
# Only this library has a name for the linker: -lmpi would pair our mpi.h with the wrong ABI.
railmpi_other_name(railmpi_abi_standard libmpi_abi.so)
railmpi_fortran(standard railmpi_fortran_abi 1)
railmpi_other_name(railmpi_abi_standard_fortran librailmpi_fortran_abi.so)

railmpi_abi(mpich mpi 12 ${CMAKE_CURRENT_BINARY_DIR}/mpich mpich/symbols.cpp)
railmpi_other_name(railmpi_abi_mpich libmpich.so.12)
railmpi_fortran(mpich mpifort 12)
railmpi_other_name(railmpi_abi_mpich_fortran libmpichfort.so.12)

add_library(railmpi_abi_mpich_cxx SHARED mpich/cxx_stand_in.cpp)
railmpi_name_library(railmpi_abi_mpich_cxx mpicxx 12)
railmpi_other_name(railmpi_abi_mpich_cxx libmpichcxx.so.12)

railmpi_abi(openmpi mpi 40 ${CMAKE_CURRENT_BINARY_DIR}/openmpi openmpi/objects.cpp
            openmpi/symbols.cpp)
railmpi_fortran(openmpi mpi_mpifh 40)
railmpi_other_name(railmpi_abi_openmpi_fortran libmpi_usempi_ignore_tkr.so.40)
railmpi_other_name(railmpi_abi_openmpi_fortran libmpi_usempif08.so.40)
railmpi_companion(openmpi cxx mpi_cxx 40 openmpi/cxx_constants.cpp openmpi/cxx_methods.cpp)

railmpi_wrapper(mpicc cc RAILMPI_CC)
railmpi_wrapper(mpicxx c++ RAILMPI_CXX)

# A module's format is its compiler's own, and the interfaces use a directive of gfortran's.
find_program(RAILMPI_GFORTRAN gfortran DOC "Compiles the modules mpi and mpi_f08; OFF for none")
if(RAILMPI_GFORTRAN)
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/standard/modules)
  set(headers ${PROJECT_BINARY_DIR}/include)
  add_custom_command(
    OUTPUT ${modules}.o
    BYPRODUCTS ${headers}/mpi.mod ${headers}/mpi_f08.mod ${headers}/railmpi_shared.mod
    COMMAND ${RAILMPI_GFORTRAN} -c -O1 -fPIC -J${headers} ${modules}.f90 -o ${modules}.o
    DEPENDS ${modules}.f90
    COMMENT "Compiling the Fortran modules"
    VERBATIM)
  target_sources(railmpi_abi_standard_fortran PRIVATE ${modules}.o)
else()
  message(STATUS "Without gfortran there are no modules mpi and mpi_f08, only mpif.h")
endif()
# mpif.h declares no interfaces, so gfortran would refuse two calls with buffers of different types.
railmpi_wrapper(mpifort "gfortran -fallow-argument-mismatch" RAILMPI_FC -lrailmpi_fortran_abi)
foreach(name IN ITEMS mpif77 mpif90)
  file(CREATE_LINK mpifort ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
endforeach()
