railmpi_test(sim_doctor railmpi_sim railmpi_tcp)
# Only the trial, since the rest of the doctor needs real processes.
target_sources(sim_doctor PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/doctor/trial.cpp
               ${PROJECT_SOURCE_DIR}/src/cli/doctor/read_meter.cpp)
