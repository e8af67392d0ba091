railmpi_test(sim_doctor railmpi_sim railmpi_providers)
target_include_directories(sim_doctor PRIVATE ${PROJECT_SOURCE_DIR}/tools)
# Only the trial, since the rest of the doctor needs real processes.
target_sources(sim_doctor PRIVATE ${PROJECT_SOURCE_DIR}/tools/railmpi/doctor/probe/trial.cpp
               ${PROJECT_SOURCE_DIR}/tools/railmpi/doctor/probe/read_meter.cpp)
