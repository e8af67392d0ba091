"""The names by which programs call a binding, in each ABI."""

from .forms import Binding


def with_addresses(binding: Binding) -> list[str]:
    """Those of mpif.h and the module mpi."""
    suffixes = ["_"] * binding.in_mpif_h + ["_cptr_"] * binding.takes_c_pointer
    return [name.lower() + suffix for suffix in suffixes for name in binding.function.names()]


def f08_with_addresses(binding: Binding, abi: str) -> list[str]:
    """Open MPI's mpi_f08 passes buffers so too, as do ours of release 0.1 and for gfortran 11."""
    if not binding.in_f08 or (abi == "mpich" and binding.keeps_buffers):
        return []
    names = _f08_names(binding, abi, "f08")
    if abi == "mpich" and "refused" in binding.function.flags:
        # It never looks at a buffer, in whatever form that comes.
        names += _f08_names(binding, abi, "f08ts")
    return names


def with_descriptors(binding: Binding, abi: str) -> list[str]:
    name = binding.function.name
    names = _f08_names(binding, abi, "f08ts")
    if abi == "mpich" and name == "MPI_Free_mem":
        # Intel MPI's has a descriptor under this name.
        names += _f08_names(binding, abi, "f08")
    if binding.keeps_buffers:
        old = [f"P{name}_fts", f"{name}_fts"] * binding.in_mpif_h
        labels = [f"P{name}_f08ts", f"{name}_f08ts", *old]
        names += [f"{each.lower()}_" for each in old] + labels
    return names


def _f08_names(binding: Binding, abi: str, suffix: str) -> list[str]:
    names = [name.lower() for name in binding.function.names()]
    if abi != "mpich":
        return [f"{name}_{suffix}_" for name in names]
    # MPICH's PMPI_Send is pmpir_send. Its release 4.0 marks large counts in another way, and takes
    # three extensions for standard calls.
    names.append(names[0].replace("_", "r_", 1))
    if binding.function.name.startswith("MPIX_Delete_error"):
        names += [name.replace("mpix", "mpi") for name in names]
    large = [name[:-2] for name in names if name.endswith("_c")]
    return [f"{name}_{suffix}_" for name in names] + [f"{name}_{suffix}_large_" for name in large]
