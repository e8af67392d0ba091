# railmpi_providers(TARGET ENTRY...) makes the library TARGET, which has provider_types() and links
# the providers, and TARGET_names, which has transport_names() alone. An entry is FOLDER or
# FOLDER=NAME. A folder without rules of its own is built from all its sources.
function(railmpi_providers target)
  foreach(entry IN LISTS ARGN)
    string(REGEX REPLACE "=.*" "" folder ${entry})
    string(REGEX REPLACE ".*=" "" name ${entry})
    if(TARGET railmpi_${folder})
      # Another list has it too.
    elseif(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    else()
      railmpi_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
      add_library(railmpi_${folder} STATIC ${sources})
      target_link_libraries(railmpi_${folder} PUBLIC railmpi_transport)
    endif()
    list(APPEND libraries railmpi_${folder})
    string(APPEND declarations "namespace ${folder} { extern const ProviderType kProviderType; }\n")
    string(APPEND types "&${folder}::kProviderType, ")
    string(APPEND names "\"${name}\", ")
  endforeach()

  file(CONFIGURE OUTPUT ${target}.cpp CONTENT [[
#include "transport/provider.hpp"
namespace railmpi::transport {
@declarations@
std::span<const ProviderType* const> provider_types() {
  static constexpr const ProviderType* kTypes[] = {@types@};
  return kTypes;
}
}
]])
  add_library(${target} STATIC ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  target_link_libraries(${target} PUBLIC ${libraries})
  # The list is an object of its own, so that a test can link another in its place.
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)

  file(CONFIGURE OUTPUT ${target}_names.cpp CONTENT [[
#include "config/transport_names.hpp"
std::span<const std::string_view> railmpi::transport_names() {
  static constexpr std::string_view kNames[] = {@names@};
  return kNames;
}
]])
  add_library(${target}_names STATIC ${CMAKE_CURRENT_BINARY_DIR}/${target}_names.cpp)
  target_include_directories(${target}_names PRIVATE ${PROJECT_SOURCE_DIR}/src)
endfunction()
