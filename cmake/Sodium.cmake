# Links the base layer with libsodium's archive, hidden from a program that has a copy of its own.
# Where there is no archive that a shared library can take, it is the shared libsodium.
include(CheckCSourceCompiles)

find_library(RAILMPI_SODIUM_ARCHIVE libsodium.a HINTS ${sodium_LIBDIR})
if(RAILMPI_SODIUM_ARCHIVE)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:-z,text LINKER:--exclude-libs,libsodium.a)
  set(CMAKE_REQUIRED_LIBRARIES ${RAILMPI_SODIUM_ARCHIVE})
  check_c_source_compiles("int sodium_init(void); int main(void) { return sodium_init(); }"
                          RAILMPI_SODIUM_ARCHIVE_IS_PIC)
  cmake_pop_check_state()
endif()

if(RAILMPI_SODIUM_ARCHIVE_IS_PIC)
  set(RAILMPI_SODIUM ${RAILMPI_SODIUM_ARCHIVE})
else()
  message(STATUS "No libsodium.a fits a shared library, so every program will load libsodium.so")
  set(RAILMPI_SODIUM ${sodium_LINK_LIBRARIES})
endif()
target_include_directories(railmpi_base SYSTEM PRIVATE ${sodium_INCLUDE_DIRS})
target_link_libraries(railmpi_base PRIVATE ${RAILMPI_SODIUM})
target_link_options(railmpi_base INTERFACE LINKER:--exclude-libs,libsodium.a)
