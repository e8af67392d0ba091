"""Command lines and variables written for Open MPI, Hydra and UCX."""

import json
import os

import pytest

from support.process import run

WHERE = "sh", "-c", "echo $RAILMPI_RANK $HOSTNAME"


def hosts_of_ranks(job):
    return "".join(line.split()[1] for line in sorted(job.stdout.splitlines()))


@pytest.mark.parametrize(
    "options, hosts",
    [
        ("-np 3 -H a:2,b --oversubscribe --allow-run-as-root", "aab"),
        ("-hosts a,b -ppn 2", "aabb"),
        ("-hosts a,b -ppn 2 -n 5", "aabba"),
        ("-H a:9,b,a -N 1", "ab"),
        ("-H a:3,b:1,c:2 --map-by node", "abcaca"),
        ("-H a,b --map-by ppr:2:node:OVERSUBSCRIBE --rank-by node", "abab"),
        ("-H a:4,b:4 -n 4 --map-by node --rank-by slot", "aabb"),
        ("-H a:3,b:4 -n 5 --rank-by node --map-by slot", "ababa"),
        ("-H a:2,b --map-by socket --bind-to core:overload-allowed", "aab"),
    ],
)
def test_placement(mpiexec, options, hosts):
    job = mpiexec(*options.split(), *WHERE)
    assert (hosts_of_ranks(job), job.stderr) == (hosts, "")


@pytest.mark.parametrize("flag", ["-f", "-machinefile"])
def test_hostfiles(mpiexec, tmp_path, flag):
    (tmp_path / "hosts").write_text("a:2\nb\n")
    assert hosts_of_ranks(mpiexec(flag, tmp_path / "hosts", *WHERE)) == "aab"


def test_map_by_counts_this_hosts_parts_and_gives_cpus(mpiexec):
    job = mpiexec("--map-by", "ppr:1:hwthread:HWTCPUS:PE=1", "nproc")
    assert job.stdout == "1\n" * len(os.sched_getaffinity(0))


def test_genv_is_for_all_programs_and_env_for_one(mpiexec):
    show = "sh", "-c", "echo $A$B$C"
    job = mpiexec("-l", "-env", "A", "a", "-genv", "B=b", *show, ":", "-genv", "C", "-c", *show)
    assert sorted(job.stdout.splitlines()) == ["[0] ab-c", "[1] b-c"]


@pytest.mark.parametrize(
    "options, complaint",
    [
        ("--map-by dist true", "is not supported; use slot"),
        ("--map-by slot:NOLOCO true", "no modifier 'noloco'"),
        ("--rank-by nodes true", "--rank-by: 'nodes' is not supported"),
        ("--rank-by socket:span true", "is not supported; use slot, fill, node"),
        ("-ppn 0 true", "-ppn: expected a number of ranks"),
        ("-genv A", "-genv needs a value"),
        ("-machinfile f true", "did you mean -machinefile?"),
        ("--mca btl_openib_ib_service_level 16 true", "OMPI_MCA_btl_openib_ib_service_level=16"),
    ],
)
def test_what_cannot_be_followed_is_refused(mpiexec, options, complaint):
    job = mpiexec(*options.split(), check=False)
    assert job.returncode == 2 and complaint in job.stderr


def test_mca_chooses_the_transport_and_the_report_says_so(mpiexec, misbehave):
    options = "--mca btl tcp,self --mca pml ob1 --mca coll ^hcoll --mca mpi_yield_when_idle 1"
    lines = mpiexec("-n", 2, *options.split(), "--report", misbehave).stderr.splitlines()
    assert lines[0].endswith("change nothing here: coll=^hcoll mpi_yield_when_idle=1")
    assert lines[1].endswith("over tcp")
    assert lines[-1] == "  OMPI_MCA_btl=tcp,self was taken as --transport tcp."


@pytest.mark.parametrize(
    "variables, settings",
    [
        ("UCX_TLS=rc_x,sm,self,cuda_copy", "transport=shm,rdma"),
        ("UCX_TLS=^tcp", "transport=shm,rdma"),
        ("UCX_TLS=^xpmem,dc UCX_NET_DEVICES=all UCX_IB_GID_INDEX=auto", ""),
        ("UCX_NET_DEVICES=mlx5_0:1,eth0,mlx5_1:1", "device=mlx5_0:1,mlx5_1:1 tcp-interface=eth0"),
        ("UCX_NET_DEVICES=eth0", "tcp-interface=eth0 transport=shm,tcp"),
        ("OMPI_MCA_btl_tcp_if_include=ib0,10.1.0.0/16", "tcp-interface=ib0,10.1.0.0/16"),
        ("OMPI_MCA_btl_tcp_if_exclude=lo,docker0", "tcp-interface=^lo,docker0"),
        ("OMPI_MCA_btl_openib_cpc_include=rdmacm", "connect=cm"),
        ("I_MPI_FABRICS=shm:ofi FI_PROVIDER=mlx MV2_USE_RDMA_CM=0", ""),
        ("I_MPI_FABRICS=shm:ofi FI_PROVIDER=tcp;ofi_rxm", "transport=shm,tcp"),
        ("I_MPI_FABRICS=shm", ""),
        ("I_MPI_FABRICS=tcp I_MPI_HYDRA_IFACE=ib0", "tcp-interface=ib0 transport=tcp"),
        ("MV2_IBA_HCA=mlx5_0:mlx5_1 MV2_DEFAULT_SERVICE_LEVEL=2", "device=mlx5_0,mlx5_1 sl=2"),
        ("UCX_IB_GID_INDEX=3 UCX_IB_SL=5", "gid-index=3 sl=5"),
        ("UCX_IB_TRAFFIC_CLASS=106", "traffic-class=106"),
        ("UCX_IB_SL=5 RAILMPI_SL=1 UCX_IB_TRAFFIC_CLASS=106 RAILMPI_DSCP=8", ""),
        ("UCX_TLS=tcp RAILMPI_TRANSPORT=ucx", ""),
        ("OMPI_MCA_btl=^openib", ""),
        ("OMPI_MCA_btl=vader,self UCX_TLS=tcp OMPI_MCA_pml=ob1", "transport=shm"),
        ("OMPI_MCA_btl=self,vader,tcp", ""),
        ("OMPI_MCA_btl=self,tcp", "transport=rdma,tcp"),
        ("OMPI_MCA_btl=self,vader OMPI_MCA_pml=^cm", "transport=shm,rdma"),
        ("OMPI_MCA_btl=self,vader,tcp OMPI_MCA_pml=ob1", "transport=shm,tcp"),
        ("OMPI_MCA_btl=self,vader,tcp OMPI_MCA_pml=^ucx", "transport=shm,tcp"),
        ("OMPI_MCA_btl=vader,self UCX_TLS=tcp OMPI_MCA_pml=ucx", "transport=tcp"),
    ],
)
def test_variables_map_onto_settings(misbehave, tmp_path, variables, settings):
    file = tmp_path / "report.json"
    run(["env", *variables.split(), f"RAILMPI_REPORT_FILE={file}", misbehave])
    rows = json.loads(file.read_text()).get("translated", [])
    assert sorted(f"{row['setting']}={row['value']}" for row in rows) == settings.split()
    assert {row["from"] for row in rows} <= set(variables.split())


def allocation(nodes, tasks):
    return {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": nodes, "SLURM_TASKS_PER_NODE": tasks}


def test_an_allocation_gives_the_hosts_and_their_slots(mpiexec):
    job = mpiexec(*WHERE, env=allocation("r[1-2]n[09-10],x", "1(x3),2,1"))
    hosts = [line.split()[1] for line in sorted(job.stdout.splitlines())]
    assert hosts == ["r1n09", "r1n10", "r2n09", "r2n10", "r2n10", "x"]


@pytest.mark.parametrize("nodes", ["n[1-", "n[2-1]", "n[1-999999999]", "n[1-999][1-999]", "-oX"])
def test_a_bad_node_list_is_refused(mpiexec, nodes):
    job = mpiexec("true", env=allocation(nodes, "1"), check=False)
    assert job.returncode == 2 and "cannot read SLURM_JOB_NODELIST" in job.stderr
