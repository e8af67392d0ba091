#include "launcher/agent/rank_variables.hpp"

namespace railmpi::launcher {

void remove_outer_rank_variables(Environment& environment) {
  environment.remove(
      "OMPI_COMM_WORLD_* OMPI_WORLD_SIZE OMPI_WORLD_LOCAL_SIZE OMPI_UNIVERSE_SIZE OMPI_NUM_APP_CTX "
      "OMPI_APP_CTX_NUM_PROCS OMPI_FIRST_RANKS OMPI_MCA_orte_ess_* OMPI_MCA_hook "
      "PMIX_RANK PMIX_NAMESPACE PMIX_ID PMIX_SERVER_URI* "
      "PMI_FD PMI_PORT PMI_ID PMI_JOBID PMI_SPAWNED PMI_UNIVERSE_SIZE "
      "MV2_COMM_WORLD_* MVP_COMM_WORLD_* MPIRUN_RANK MPIRUN_NPROCS "
      "SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE "
      "FLUX_TASK_* FLUX_JOB_SIZE JSM_NAMESPACE_* "
      "PALS_RANKID PALS_LOCAL_RANKID PALS_LOCAL_SIZE ALPS_APP_PE");
}

void set_rank_variables(Environment& environment, const RankPlace& place) {
  const auto set = [&](int number, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) environment.set(name, std::to_string(number));
  };
  // PMIX_RANK is left out, since MPICH takes it for the promise of a PMIx server.
  set(place.rank, {"RAILMPI_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"});
  set(place.size, {"RAILMPI_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"});
  set(place.local_rank,
      {"RAILMPI_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK",
       "MPI_LOCALRANKID", "PMI_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK"});
  set(place.local_size, {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PMI_LOCAL_SIZE",
                         "MV2_COMM_WORLD_LOCAL_SIZE"});
  // Outside a job these would make programs look for the rest of Slurm. SLURM_NTASKS stays the
  // allocation's, since a lone manager learns from it how many workers to spawn.
  if (environment.get("SLURM_JOB_ID").empty()) return;
  set(place.rank, {"SLURM_PROCID"});
  set(place.local_rank, {"SLURM_LOCALID"});
  set(place.host, {"SLURM_NODEID"});
}

}  // namespace railmpi::launcher
