# libFuzzer needs clang, so tests/bin/fuzz is built by a rule of its own, from only the sources that
# it reaches, as one unit. The object library shows the targets to the linter.
file(GLOB targets CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_targets OBJECT ${targets})
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_targets PRIVATE railmpi_paths)

find_program(FUZZ_COMPILER NAMES clang++-22 clang++)
if(NOT FUZZ_COMPILER)
  return()
endif()

set(reached base/address base/text base/bytes base/error base/event_loop base/errand base/handles base/thread)
foreach(name IN ITEMS acm cache finder pace record sa_packet)
  list(APPEND reached fabric/paths/${name})
endforeach()
list(TRANSFORM reached APPEND .cpp)
set(unit ${reached} ${targets})
list(TRANSFORM unit REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN unit "" unit)
file(CONFIGURE OUTPUT unit.cpp CONTENT "${unit}")

set(program ${PROJECT_BINARY_DIR}/tests/bin/fuzz)
add_custom_command(
  OUTPUT ${program}
  COMMAND ${FUZZ_COMPILER} -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined
          -fno-sanitize-recover=all -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/tests
          -MD -MF unit.d unit.cpp -o ${program} -lfmt
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/unit.cpp
  DEPFILE unit.d)
add_custom_target(fuzz DEPENDS ${program})
add_dependencies(tests fuzz)
