# Compiler flags and output folders.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the time for a small file goes to the standard headers, so a folder's files are compiled
# together. Private names must therefore differ within a folder.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several sources as one")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -ffunction-sections -fdata-sections
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Joining neighbouring loads would undo the way in which a datatype::Buffer is copied.
add_compile_options(-fno-tree-slp-vectorize)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
# For code that is quicker to build unoptimised. glibc warns if such code asks to be fortified.
set(RAILMPI_UNOPTIMISED -O0 -Wp,-U_FORTIFY_SOURCE)
if(RAILMPI_WERROR)
  add_compile_options(-Werror)
endif()
if(RAILMPI_SANITIZE)
  add_compile_options(-O1 -UNDEBUG -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(RAILMPI_SANITIZE_THREADS)
  # -O0 builds soonest. The fences that -Wtsan warns of are between processes, not threads.
  add_compile_options(-O0 -UNDEBUG -fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=thread)
endif()

# The levels are those of src/base/assert.hpp.
set(RAILMPI_ASSERTIONS "" CACHE STRING "0, 1 or 2; the default is 2 for Debug or sanitizers, else 0")
if(NOT RAILMPI_ASSERTIONS STREQUAL "")
  add_compile_definitions(RAILMPI_ASSERTIONS=${RAILMPI_ASSERTIONS})
elseif(RAILMPI_SANITIZE OR RAILMPI_SANITIZE_THREADS OR CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_definitions(RAILMPI_ASSERTIONS=2)
endif()
