find_package(nlohmann_json 3.11 REQUIRED)

railmpi_test(unit_fabric railmpi_fabric nlohmann_json::nlohmann_json ibverbs)
target_compile_definitions(unit_fabric PRIVATE CASES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/cases")
