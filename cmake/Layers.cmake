# railmpi_sources(VARIABLE FOLDER) lists the sources in FOLDER, and in those of its folders that
# have no rules of their own.
function(railmpi_sources variable folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  file(GLOB nested CONFIGURE_DEPENDS ${folder}/*/*.cpp)
  foreach(source IN LISTS nested)
    cmake_path(REPLACE_FILENAME source CMakeLists.txt OUTPUT_VARIABLE rules)
    if(NOT EXISTS ${rules})
      list(APPEND sources ${source})
    endif()
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# railmpi_layer(NAME [LIBRARY...]) makes the static library railmpi_NAME from the current folder,
# but for the main.cpp of a program.
function(railmpi_layer name)
  railmpi_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(railmpi_${name} STATIC ${sources})
  target_include_directories(railmpi_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(railmpi_${name} PUBLIC ${ARGN})
endfunction()

# railmpi_test(NAME [LIBRARY...]) makes the GoogleTest program tests/bin/NAME from the sources in
# the current folder.
function(railmpi_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Optimising the tests' own code would double the time to build them.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_dependencies(tests ${name})
endfunction()

# railmpi_own_runtime(TARGET) links libstdc++ into it, since the program or its environment may bring
# an older or a newer one. libgcc_s stays shared: exceptions need one unwinder. The sanitizers have
# to intercept the shared runtime.
function(railmpi_own_runtime target)
  if(NOT RAILMPI_SANITIZE AND NOT RAILMPI_SANITIZE_THREADS)
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
endfunction()
