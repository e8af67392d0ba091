# The build folder is laid out as an installation is, and all its parts find each other by relative
# paths. So installing is copying, and an installation may be moved.

# In /usr/local the loader would give our libmpi.so.12 and libmpi.so.40 to every program.
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
  set_property(CACHE CMAKE_INSTALL_PREFIX PROPERTY VALUE /opt/railmpi)
endif()

# The names after the first are those that build systems ask for; Meson knows only Open MPI's.
function(railmpi_pkg_config libraries name)
  set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig)
  configure_file(railmpi.pc.in ${folder}/${name}.pc @ONLY)
  foreach(alias IN LISTS ARGN)
    file(CREATE_LINK ${name}.pc ${folder}/${alias}.pc SYMBOLIC)
  endforeach()
endfunction()

railmpi_pkg_config("-lmpi_abi" railmpi mpi mpi-c mpi-cxx ompi-c ompi-cxx)
if(TARGET railmpi_abi_standard_fortran)
  railmpi_pkg_config("-lrailmpi_fortran_abi -lmpi_abi" railmpi-fort mpi-fort ompi-fort)
endif()

set(share ${PROJECT_BINARY_DIR}/share)
configure_file(modulefile.in ${share}/modulefiles/railmpi/${PROJECT_VERSION} @ONLY)

# They are made from what the programs say of themselves, so the programs must run here.
if(NOT CMAKE_CROSSCOMPILING)
  file(GLOB manuals_sources CONFIGURE_DEPENDS manuals/*)
  add_custom_command(
    OUTPUT ${share}/man/man1/mpiexec.1
    COMMAND Python3::Interpreter -B -m manuals ${PROJECT_BINARY_DIR} ${PROJECT_VERSION}
            ${PROJECT_SOURCE_DIR}/docs/settings.md
    DEPENDS mpiexec railmpi ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpicc ${manuals_sources}
            ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/railmpi-modules ${PROJECT_SOURCE_DIR}/docs/settings.md
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Generating the man pages and the bash completion"
    VERBATIM)
  add_custom_target(manuals ALL DEPENDS ${share}/man/man1/mpiexec.1)
endif()

set(readable OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
install(DIRECTORY ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/libexec DESTINATION .
        FILE_PERMISSIONS ${readable} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib ${PROJECT_BINARY_DIR}/include ${share} DESTINATION .)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples
        DESTINATION share/doc/railmpi)
install(FILES railmpi-paths.service DESTINATION share/doc/railmpi/packaging)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION share/doc/railmpi)
