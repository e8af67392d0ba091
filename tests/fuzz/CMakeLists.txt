# libFuzzer needs clang, so tests/bin/fuzz is built by a rule of its own: the parsers as one
# instrumented unit, ahead of the ordinary libraries. The object library shows the targets to the
# linter.
file(GLOB targets CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_targets OBJECT ${targets})
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_targets PRIVATE railmpi_paths)

find_program(FUZZ_COMPILER NAMES clang++-22 clang++)
if(NOT FUZZ_COMPILER)
  return()
endif()

set(reached base/address base/bytes base/text collective/multicast/burst launcher/job/agent_tree
            launcher/protocol transport/tcp/inbox transport/verbs/connect/endpoint_address)
macro(reach folder)
  foreach(name IN ITEMS ${ARGN})
    list(APPEND reached ${folder}/${name})
  endforeach()
endmacro()
reach(fabric/path_records acm cache finder pace record sa_packet)
reach(bootstrap question table)
reach(inspect rank_status report)
reach(transport rank_address)
reach(engine match/message peers/peer rails/channel_receive rails/channel_send)
reach(engine/protocol host_copy incoming outgoing pipeline protocols read striped_read striped_reader)
reach(engine/flow inbound unexpected)
list(TRANSFORM reached APPEND .cpp)
set(layers launcher engine providers shm tcp verbs ucx transport bootstrap inspect datatype paths
           paths_host fabric rdmacm memory topology config providers_names base)
list(TRANSFORM layers PREPEND railmpi_)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE libraries)
set(unit ${reached} ${targets})
list(TRANSFORM unit REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN unit "" unit)
file(CONFIGURE OUTPUT unit.cpp CONTENT "${unit}")

set(program ${PROJECT_BINARY_DIR}/tests/bin/fuzz)
add_custom_command(
  OUTPUT unit.o
  COMMAND ${FUZZ_COMPILER} -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined
          -fno-sanitize-recover=all -DFMT_SHARED -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/tests
          -c -MD -MF unit.d unit.cpp -o unit.o
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/unit.cpp
  DEPFILE unit.d)
add_custom_command(
  OUTPUT ${program}
  COMMAND ${FUZZ_COMPILER} -fsanitize=fuzzer,address,undefined -Wl,--allow-multiple-definition
          unit.o -Wl,--start-group ${libraries} -Wl,--end-group ${RAILMPI_SODIUM}
          -o ${program} -lfmt -libverbs
  DEPENDS unit.o ${layers})
add_custom_target(fuzz DEPENDS ${program})
